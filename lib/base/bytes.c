/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/bytes.h"

#define NUMBER_MAX_SIZE 10

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

/* This is inline for put_number, which runs for every field of every stored record. */
inline uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->data || buffer->size + size >= buffer->room) {
		buffer->room = max(2 * buffer->room, buffer->size + size + 1);
		buffer->data = must(realloc(buffer->data, buffer->room));
	}
	return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (size == 0)
		return;
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	memcpy(buffer_reserve(buffer, size), size ? bytes : "", size);
	buffer_commit(buffer, size);
}

void put_number(struct buffer *buffer, uint64_t number)
{
	uint8_t *out = buffer_reserve(buffer, NUMBER_MAX_SIZE);
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		out[size++] = number | 0x80;
	out[size++] = number;
	buffer_commit(buffer, size);
}

void put_text(struct buffer *buffer, const char *text)
{
	put_bytes(buffer, text, strlen(text) + 1);
}

uint64_t take_long_number(struct cursor *cursor)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = take_u8(cursor);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return cursor->overrun ? 0 : number;
	}
	take_bytes(cursor, UINT64_MAX);
	return 0;
}

const char *take_text(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;

	return (const char *)take_bytes(cursor, length + 1) ?: "";
}
