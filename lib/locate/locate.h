/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Opens the very file that a process had mapped, or nothing. In a live run, the descriptor does not
 * keep the file's mount busy. Only for forked workers, as a file system can stall this.
 */
#pragma once

#include "lib/profile/binary.h"

/* For a live run; otherwise the wall time at which the recording was written, or 0. */
#define LOCATE_LIVE UINT64_MAX

/* Files are stamped by a clock that lags by up to a tick. */
#define STAMP_LAG (20 * MILLISECOND)

/* A descriptor, or -1. Where the binary has a build id, the caller still has to compare it. */
int locate_binary(const struct binary *binary, uint64_t recorded_at);

/*
 * What is in one of the places of debug_file_path, or -1. In a live run it comes from root or the
 * binary's owner, and from our own root or the binary's mount. The caller has to check that it
 * fits.
 */
int locate_debug_file(const struct binary *binary, int binary_fd, uint64_t recorded_at,
		      const char *path);

/* The perf-PID.map of the process that a binary of JIT_PATH stands for, or -1. */
int locate_jit_map(const struct binary *binary);
