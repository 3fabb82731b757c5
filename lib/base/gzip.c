/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/bytes.h"

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define ZLIB_MEMORY_LEVEL 8

int put_gzip(struct buffer *into, const void *bytes, size_t size, enum gzip_effort effort)
{
	z_stream stream = { .next_in = bytes, .avail_in = size };
	int status;

	if (size > INT32_MAX)
		return fail(-EFBIG, "cannot compress over 2 GiB at once");
	if (deflateInit2(&stream, effort, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return fail(-ENOMEM, "cannot start to compress");

	stream.avail_out = deflateBound(&stream, size);
	stream.next_out = buffer_reserve(into, stream.avail_out);
	status = deflate(&stream, Z_FINISH);
	buffer_commit(into, stream.total_out);
	deflateEnd(&stream);
	return status == Z_STREAM_END ? 0 : fail(-EIO, "cannot compress: %s", zError(status));
}
