/* SPDX-License-Identifier: BSD-2-Clause */
/* Small helpers for files and paths. */
#pragma once

#include "lib/base/bytes.h"

/* Appends the rest of the file to the buffer. Gives -EFBIG if the buffer grows beyond `limit`. */
int read_rest(int fd, struct buffer *into, size_t limit);

/* Reads a file in /proc or /sys without its last newline. Free the text. NULL leaves errno set. */
char *read_text(const char *format, ...) PRINTF(1, 2);
long read_integer(const char *path, long fallback);

/* Gives a symbolic link's target, which the caller frees, or NULL. */
char *read_link(const char *format, ...) PRINTF(1, 2);

/* Whether both paths lead to one existing file. */
bool same_file_at(const char *path, const char *other);
bool same_open_file(int fd, int other);

/* Whether the name in this directory is that of the open file itself, and not a link to it. */
bool file_has_name(int fd, int directory, const char *name);

/* Gives the part of a path before its base name, with the last slash. The caller frees it. */
char *directory_name(const char *path);

/* Makes a path's parent directories with mode 0755. A failure shows only when the path is used. */
void make_parents(const char *path);

/* Gives $TMPDIR, or else /var/tmp, which unlike /tmp is seldom in memory. */
const char *temporary_directory(void);

int write_all(int fd, const void *bytes, size_t size);

/* Copies the whole file `from` to `to`, without changing the offset of `from`. */
int copy_whole_file(int from, int to);

bool same_contents(int one, int other);
