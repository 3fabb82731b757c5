/* SPDX-License-Identifier: BSD-2-Clause */
/* Files that crashed or stalled a worker, and are not read again for a while. */
#pragma once

#include "lib/profile/binary.h"

struct failed_file {
	struct digest key;
	uint64_t until;
	unsigned int strikes;
};

/* Both functions take a dict of struct failed_file, and a binary as it was drained. */
void failed_files_add(struct dict *failed_files, const struct binary *binary, bool stalled);
bool failed_files_has(const struct dict *failed_files, const struct binary *binary);
