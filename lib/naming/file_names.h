/* SPDX-License-Identifier: BSD-2-Clause */
/* What a worker found in one file, and the encoding in which it reports that. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/offsets.h"

struct file_names {
	uint64_t stamp;         /* changes when the file does */
	struct binary contents; /* has no fingerprint if this was not the wanted file */
	char *debuglink;
	bool unfinished; /* the file is stripped, and no debug file has been sought yet */
};

void file_names_clear(struct file_names *names);
#define AUTO_FILE_NAMES __attribute__((cleanup(file_names_clear)))

void put_file_names(struct buffer *report, const struct file_names *names);

/*
 * Decodes a report, trusting none of it; returns false if it is malformed. Unless `wanted` is NULL,
 * only the functions at those offsets are kept, with the functions nested in them.
 */
bool take_file_names(struct cursor *report, const struct offsets *wanted, struct file_names *names);

/* These are the two halves of take_file_names: all but the functions, and then those. */
bool take_file_identity(struct cursor *report, struct file_names *names);
bool take_file_symbols(struct cursor *report, const struct offsets *wanted,
		       struct binary *contents);
