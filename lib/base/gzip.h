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
