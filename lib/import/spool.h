/* SPDX-License-Identifier: BSD-2-Clause */
/* Recognizes a recording by its first bytes, and copies one that cannot be read where it is. */
#pragma once

#include "lib/base/base.h"

#define MAGIC_SIZE 8

/* Fails, and says what they are if it can, unless the bytes begin a recording. */
int check_magic(const uint8_t *bytes, size_t size, bool *swapped);

/* Copies a pipe to a temporary file, whose descriptor it returns. */
int spool_pipe(int input);

bool is_gzip_file(int fd);

/* Unpacks a file into a temporary one, whose descriptor it returns. It sets `*cut_short` if so. */
int spool_gzip(int input, bool *cut_short);
