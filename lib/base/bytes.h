/* SPDX-License-Identifier: BSD-2-Clause */
/* Building and taking apart runs of bytes. */
#pragma once

#include "lib/base/base.h"

/* Starts zeroed. A NUL follows the data, so a buffer of text is a string. */
struct buffer {
	uint8_t *data;
	size_t size;
	size_t room;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_clear)))

void buffer_clear(struct buffer *buffer);

/* Where `size` more bytes can be written; buffer_commit then takes those that were. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);
void buffer_consume(struct buffer *buffer, size_t size); /* from the front */

void put_bytes(struct buffer *buffer, const void *bytes, size_t size);
void put_number(struct buffer *buffer, uint64_t number); /* LEB128 */
void put_text(struct buffer *buffer, const char *text);  /* with its NUL */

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

/* NULL on overrun. */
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

/* A cursor over the next `size` bytes. */
static inline struct cursor take_cursor(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = take_bytes(cursor, size);

	return (struct cursor){ bytes, bytes ? size : 0, !bytes, cursor->swapped };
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

uint64_t take_number(struct cursor *cursor);

/* A NUL-ended string in place; "" on overrun. */
const char *take_text(struct cursor *cursor);
