/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/bytes.h"

#include <endian.h>

#define NUMBER_MAX_SIZE 10
#define WORD_SIZE 8
#define TOP_BITS 0x8080808080808080

void buffer_clear(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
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

void put_numbers(struct buffer *buffer, const uint64_t *numbers, size_t count)
{
	uint8_t *out = buffer_reserve(buffer, count * NUMBER_MAX_SIZE);
	size_t size = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t number = numbers[i];

		for (; number >= 0x80; number >>= 7)
			out[size++] = number | 0x80;
		out[size++] = number;
	}
	buffer_commit(buffer, size);
}

void put_number(struct buffer *buffer, uint64_t number)
{
	put_numbers(buffer, &number, 1);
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

/*
 * Decodes the numbers that end within a word, and gives how many there are. It may overwrite eight.
 * The lengths of numbers are hard to predict, so it has no branch that depends on them.
 */
static size_t decode_word(uint64_t word, uint64_t *numbers)
{
	uint64_t number = 0, shift = 0;
	size_t count = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < WORD_SIZE; i++, word >>= 8) {
		uint64_t continues = 0 - (word >> 7 & 1);

		number |= (word & 0x7f) << shift;
		numbers[count] = number;
		count += continues + 1;
		number &= continues;
		shift = (shift + 7) & continues;
	}
	return count;
}

void take_numbers(struct cursor *cursor, uint64_t *numbers, size_t count)
{
	const uint8_t *next = cursor->next;
	size_t left = cursor->left, done = 0;

	while (count - done >= WORD_SIZE && left >= WORD_SIZE) {
		uint64_t word, ends;
		size_t size;

		memcpy(&word, next, sizeof(word));
		word = le64toh(word);
		ends = ~word & TOP_BITS;
		if (!ends)
			break;

		if (ends == TOP_BITS) {
#pragma GCC unroll 8
			for (size_t i = 0; i < WORD_SIZE; i++)
				numbers[done++] = next[i];
		} else {
			done += decode_word(word, numbers + done);
		}
		size = WORD_SIZE - __builtin_clzll(ends) / 8;
		next += size;
		left -= size;
	}

	cursor->next = next;
	cursor->left = left;
	while (done < count)
		numbers[done++] = take_number(cursor);
}

const char *take_text(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;

	return (const char *)take_bytes(cursor, length + 1) ?: "";
}
