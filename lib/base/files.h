/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading small files, and writing results so that a failure leaves nothing half done. */
#pragma once

#include "lib/base/bytes.h"

/* Appends what is left of the file; -EFBIG if the buffer would pass `limit`. */
int read_rest(int fd, struct buffer *into, size_t limit);

/* The text of a file in /proc or /sys without its last newline, to free; NULL and errno if not. */
char *read_text(const char *format, ...) PRINTF(1, 2);
long read_integer(const char *path, long fallback);

/* A symbolic link's target, to free, or NULL. */
char *read_link(const char *format, ...) PRINTF(1, 2);

/* Whether both paths lead to one existing file. */
bool same_file_at(const char *path, const char *other);

/* Makes the directories above a path, open to all. Using the path shows whether that worked. */
void make_parents(const char *path);

int write_all(int fd, const void *bytes, size_t size);

/*
 * A result file. It takes its name only on output_commit, so an older file of that name survives
 * a failure. It belongs to the user who ran sudo. NULL and "-" mean standard output.
 */
struct output {
	FILE *stream;
	char *path;
	char *temporary;
};

#define AUTO_OUTPUT __attribute__((cleanup(output_discard)))

int output_open(struct output *output, const char *path, unsigned int mode);
int output_commit(struct output *output);
void output_discard(struct output *output);
