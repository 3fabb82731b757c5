/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens the very file that a process had mapped, or nothing. In a live run, the descriptor does not
 * keep the file's mount busy. Only for forked workers, as a file system can stall this, and it
 * enters other mount namespaces and exits if it cannot return.
 */
#pragma once

#include "lib/profile/binary.h"

/* `recorded_at` is the wall time at which a recording was written, or 0; in a live run, this. */
#define LOCATE_LIVE UINT64_MAX

/* Files are stamped by a clock that lags by up to a tick. */
#define STAMP_LAG (20 * MILLISECOND)

/* Returns a descriptor, or -1. If the binary has a build id, the caller still has to compare it. */
int locate_binary(const struct binary *binary, uint64_t recorded_at);

/*
 * Opens what may be the file of a binary that has been named, and so has no origin. The caller has
 * to compare its fingerprint.
 */
int locate_again(const struct binary *binary, const struct mapping_process *mapper);

/*
 * Opens a path from debug_file_path, or returns -1. In a live run the file must belong to root or
 * the binary's owner, and lie under our own root or on the binary's mount. The caller has to check
 * that it matches the binary.
 */
int locate_debug_file(const struct binary *binary, int binary_fd, uint64_t recorded_at,
		      const char *path);

/* These open a JIT compiler's files, or return -1. `process` is a JIT_PATH binary's origin. */
int locate_jit_map(const struct origin *process);
int locate_jit_dump(const struct origin *process, const struct binary *dump);
