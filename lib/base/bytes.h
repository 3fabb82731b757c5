/* SPDX-License-Identifier: BSD-2-Clause */
/* Building and taking apart runs of bytes. */
#pragma once

#include "lib/base/base.h"

/* A growing array of bytes, which starts zeroed. A NUL follows the data, so text is a string. */
struct buffer {
	uint8_t *data;
	size_t size;
	size_t room;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_clear)))

void buffer_clear(struct buffer *buffer);

/* Gives room to write `size` more bytes. buffer_commit then adds those that were written. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
void buffer_consume(struct buffer *buffer, size_t size); /* removes bytes from the front */

void put_bytes(struct buffer *buffer, const void *bytes, size_t size);
void put_number(struct buffer *buffer, uint64_t number); /* appends it as LEB128 */
void put_numbers(struct buffer *buffer, const uint64_t *numbers, size_t count);
void put_text(struct buffer *buffer, const char *text); /* appends the text and its NUL */

/* Reading past the end gives zeros and sets `overrun`, so one check at the end is enough. */
struct cursor {
	const uint8_t *next;
	size_t left;
	bool overrun;
	bool swapped; /* the fixed-size integers have the other byte order */
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .left = size };
}

/* Gives the next `size` bytes and moves past them, or gives NULL on overrun. */
static inline const uint8_t *take_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->next;

	if (size > cursor->left || !bytes) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return bytes;
}

static inline const uint8_t *take_array(struct cursor *cursor, uint64_t count, size_t size)
{
	return take_bytes(cursor, count > cursor->left ? UINT64_MAX : count * size);
}

/* Gives a cursor over the next `size` bytes, and moves past them. */
static inline struct cursor take_cursor(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = take_bytes(cursor, size);

	return (struct cursor){ bytes, bytes ? size : 0, !bytes, cursor->swapped };
}

static inline uint8_t take_u8(struct cursor *cursor)
{
	const uint8_t *byte = take_bytes(cursor, 1);

	return byte ? *byte : 0;
}

#define DEFINE_TAKE(bits)                                                                          \
	static inline uint##bits##_t take_u##bits(struct cursor *cursor)                           \
	{                                                                                          \
		const uint8_t *bytes = take_bytes(cursor, (bits) / 8);                             \
		uint##bits##_t value = 0;                                                          \
                                                                                                   \
		if (bytes)                                                                         \
			memcpy(&value, bytes, sizeof(value));                                      \
		return cursor->swapped ? __builtin_bswap##bits(value) : value;                     \
	}

DEFINE_TAKE(16)
DEFINE_TAKE(32)
DEFINE_TAKE(64)

/* These read what put_number wrote. Most numbers fit one byte, and that case needs no call. */
uint64_t take_long_number(struct cursor *cursor);

static inline uint64_t take_number(struct cursor *cursor)
{
	if (!cursor->left || !cursor->next || *cursor->next >= 0x80)
		return take_long_number(cursor);
	cursor->left--;
	return *cursor->next++;
}

/* Reads many such numbers, several times as fast as one by one. */
void take_numbers(struct cursor *cursor, uint64_t *numbers, size_t count);

/* Gives the NUL-terminated string at the cursor without copying it, or "" on overrun. */
const char *take_text(struct cursor *cursor);

/* These values are zlib's compression levels. */
enum gzip_effort {
	GZIP_QUICK = 1,
	GZIP_USUAL = 6,
};

/* Appends up to 2 GiB as one gzip stream. */
int put_gzip(struct buffer *into, const void *bytes, size_t size, enum gzip_effort effort);
