/* SPDX-License-Identifier: BSD-2-Clause */
/* What a worker found in one file, and the bytes in which it says so. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/offsets.h"

struct file_names {
	uint64_t stamp;         /* changes when the file does; for a JIT's map, its length */
	struct binary contents; /* with no fingerprint if it was not the file that was wanted */
	char *debuglink;
	bool unfinished; /* it is stripped, and a debug file has yet to be sought */
};

void reading_clear(struct file_names *reading);
#define AUTO_READING __attribute__((cleanup(reading_clear)))

void put_reading(struct buffer *report, const struct file_names *reading);

/*
 * Trusts none of the bytes. Unless `wanted` is NULL, it keeps only the functions at those offsets,
 * and the functions nested in them.
 */
bool take_reading(struct cursor *report, const struct offsets *wanted, struct file_names *reading);
