/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "lib/base/bytes.h"

/* These values are zlib's compression levels. */
enum gzip_effort {
	GZIP_QUICK = 1,
	GZIP_USUAL = 6,
};

/* Appends up to 2 GiB as one gzip stream. */
int put_gzip(struct buffer *into, const void *bytes, size_t size, enum gzip_effort effort);

/* Unpacks as much of a gzip stream as fits, and gives that size, or 0 if the bytes are no gzip. */
size_t peek_gzip(const void *bytes, size_t size, void *into, size_t room);
