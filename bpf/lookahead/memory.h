/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Loads and stores of 1 to 8 bytes. A line of the process's memory is copied when it is first
 * touched, and stores change only the copy.
 */
#pragma once

#include "machine.h"

/* Any load, into SLOT_MEMORY; and any store. */
int lookahead_load(struct machine *machine, __u64 address, __u64 size);
int lookahead_store(struct machine *machine, __u64 address, __u64 size, __u64 bits, __u64 unknown);

/* Makes a range of any length unknown, without reading it. */
int lookahead_lose_range(struct memory *memory, __u64 start, __u64 end);

/* Gives 1 if the trace may have stored to the line that holds the address, and otherwise 0. */
int lookahead_was_written(const struct memory *memory, __u64 address);

INLINE void memory_reset(struct memory *memory)
{
	memory->line_count = 1;
	memory->lost_count = 0;
	memory->lines[0].address = 1;
	fill_words(memory->buckets, LINE_BUCKETS / sizeof(__u64), 0);
}

INLINE __u64 line_start(__u64 address)
{
	return address & ~(__u64)(LINE_SIZE - 1);
}

INLINE struct value line_load(const struct line *line, __u64 address)
{
	__u64 offset = wrap(address, LINE_SIZE);

	return (struct value){ get_word(&line->bytes[offset]), line->unknown >> offset };
}

INLINE void line_store(struct line *line, __u64 address, __u64 size, struct value value)
{
	__u64 offset = wrap(address, LINE_SIZE);
	__u8 *bytes = &line->bytes[offset];

	put_word(bytes, blend(size_mask(size), value.bits, get_word(bytes)));
	line->unknown = blend(low_bits(size) << offset, value.unknown << offset, line->unknown);
	line->written = true;
}

INLINE struct line *newest_in_bucket(struct memory *memory, __u64 address)
{
	struct line *line = &memory->lines[AT(memory->buckets, address / LINE_SIZE)];

	OPAQUE(line);
	return line;
}

/* Neighbouring lines never share a bucket, so this also fails for an access that spans two. */
INLINE bool holds_last_byte(const struct line *line, __u64 address, __u64 size)
{
	return line->address == line_start(address + size - 1);
}

/* Loads into SLOT_MEMORY, whose bytes past `size` mean nothing. */
INLINE int load(struct machine *machine, struct value address, __u64 size)
{
	const struct line *line = newest_in_bucket(&machine->memory, address.bits);

	if (UNLIKELY(address.unknown))
		machine->slots[SLOT_MEMORY] = unknown_value();
	else if (LIKELY(holds_last_byte(line, address.bits, size)))
		machine->slots[SLOT_MEMORY] = line_load(line, address.bits);
	else
		return lookahead_load(machine, address.bits, size);
	return GO_ON;
}

INLINE int store(struct machine *machine, struct value address, __u64 size, struct value value)
{
	struct line *line = newest_in_bucket(&machine->memory, address.bits);

	/* It could overwrite anything. */
	if (UNLIKELY(address.unknown))
		return LOOKAHEAD_UNKNOWN_ADDRESS;
	if (UNLIKELY(!holds_last_byte(line, address.bits, size)))
		return lookahead_store(machine, address.bits, size, value.bits, value.unknown);
	line_store(line, address.bits, size, value);
	return GO_ON;
}
