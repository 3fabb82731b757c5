/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that are not worth another worker for a while, having crashed or stalled one. */
#pragma once

#include "lib/profile/binary.h"

struct shunned {
	struct digest key;
	uint64_t until;
	unsigned int strikes;
};

/* These take a dict of struct shunned, and binaries as they were drained. */
void shun(struct dict *shunned, const struct binary *binary, bool stalled);
bool is_shunned(const struct dict *shunned, const struct binary *binary);
