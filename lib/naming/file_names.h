/* SPDX-License-Identifier: BSD-2-Clause */
/* What a worker found in one file, and the encoding in which it reports that. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/offsets.h"

/* A library inside an archive. Its functions are among the archive's, by their offsets in that. */
struct named_member {
	uint64_t offset;
	uint64_t size;
	struct binary identity; /* its path is its name in the archive */
};

struct file_names {
	uint64_t stamp;         /* changes when the file does */
	struct binary contents; /* has no fingerprint if this was not the wanted file */
	char *debuglink;
	struct named_member *members; /* in order of offset */
	size_t member_count;
	bool unfinished; /* the file is stripped, and no debug file has been sought yet */
};

void file_names_clear(struct file_names *names);
#define AUTO_FILE_NAMES __attribute__((cleanup(file_names_clear)))

/* Copies a build id, a fingerprint and segments. */
void binary_copy_identity(struct binary *into, const struct binary *from);

/* Copies all but the stamp and the functions into an empty struct. */
void file_names_copy_identity(struct file_names *into, const struct file_names *from);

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
