/* SPDX-License-Identifier: BSD-2-Clause */
/* Small helpers for files and paths. */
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
bool same_open_file(int fd, int other);

/* Whether the name in this directory is that of the open file itself, and not a link to it. */
bool file_has_name(int fd, int directory, const char *name);

/* All of a path before its base name, to free. It ends with a slash. */
char *directory_name(const char *path);

/* Makes the directories above a path, open to all. Using the path shows whether that worked. */
void make_parents(const char *path);

int write_all(int fd, const void *bytes, size_t size);

/* Writes all of the file `from`, whose offset stays as it is. */
int copy_whole_file(int from, int to);
