/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "lib/base/bytes.h"

/* zlib's levels. */
enum gzip_effort {
	GZIP_QUICK = 1,
	GZIP_USUAL = 6,
};

/* Appends up to 2 GiB as one gzip stream. */
int put_gzip(struct buffer *into, const void *bytes, size_t size, enum gzip_effort effort);

/* Unpacks as much of a gzip stream's start as fits, and gives how much that was; 0 for no gzip. */
size_t peek_gzip(const void *bytes, size_t size, void *into, size_t room);
