/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that are not worth another worker for a while, having crashed or stalled one. */
#pragma once

#include "lib/profile/binary.h"

struct failed_file {
	struct digest key;
	uint64_t until;
	unsigned int strikes;
};

/* These take a dict of struct shunned, and binaries as they were drained. */
void failed_files_add(struct dict *failed_files, const struct binary *binary, bool stalled);
bool failed_files_has(const struct dict *failed_files, const struct binary *binary);
