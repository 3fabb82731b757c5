/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loads and stores of 1 to 8 bytes, on the trace's private copy of memory. */
#pragma once

#include "bpf/lookahead/x86/machine.h"

/* These are load_anywhere() and store_anywhere() as global functions, which take a call frame. */
int lookahead_load(struct machine *machine, __u64 address, __u64 size);
int lookahead_store(struct machine *machine, __u64 address, __u64 size, __u64 bits, __u64 unknown);

/* How many bytes of an access lie in its first line. */
INLINE __u64 head_size(__u64 address, __u64 size)
{
	__u64 room = LINE_SIZE - address % LINE_SIZE;

	return size < room ? size : room;
}

/* Loads into SLOT_MEMORY from any address, copying the one or two lines that it lies in. */
INLINE int load_anywhere(struct machine *machine, __u64 address, __u64 size)
{
	__u64 head = head_size(address, size);
	struct value *value, tail;
	int index;

	index = lookahead_line(&machine->memory, address);
	if (index < 0)
		return -index;
	value = &machine->slots[SLOT_MEMORY];
	*value = line_load(&BOUNDED(machine->memory.lines, index), address);
	if (head == size)
		return GO_ON;

	index = lookahead_line(&machine->memory, address + head);
	if (index < 0)
		return -index;
	tail = line_load(&BOUNDED(machine->memory.lines, index), 0);
	value->bits = (value->bits & size_mask(head)) | tail.bits << head * 8;
	value->unknown |= tail.unknown << head;
	return GO_ON;
}

INLINE int store_anywhere(struct machine *machine, __u64 address, __u64 size, __u64 bits,
			  __u64 unknown)
{
	__u64 head = head_size(address, size);
	int index;

	index = lookahead_line(&machine->memory, address);
	if (index < 0)
		return -index;
	line_store(&BOUNDED(machine->memory.lines, index), address, head,
		   (struct value){ bits, unknown });
	if (head == size)
		return GO_ON;

	index = lookahead_line(&machine->memory, address + head);
	if (index < 0)
		return -index;
	line_store(&BOUNDED(machine->memory.lines, index), 0, size - head,
		   (struct value){ bits >> head * 8, unknown >> head });
	return GO_ON;
}

INLINE struct line *newest_in_bucket(struct memory *memory, __u64 address)
{
	struct line *line = &memory->lines[BOUNDED(memory->buckets, address / LINE_SIZE)];

	pin(line);
	return line;
}

/* Whether an access fits in `line`, which is the one in the bucket of its first byte. */
INLINE bool holds_last_byte(const struct line *line, __u64 address, __u64 size)
{
	return line->address == line_start(address + size - 1);
}

/* Loads into SLOT_MEMORY, whose bytes past `size` mean nothing. */
INLINE int load(struct machine *machine, struct value address, __u64 size)
{
	const struct line *line = newest_in_bucket(&machine->memory, address.bits);

	if (unlikely(address.unknown))
		machine->slots[SLOT_MEMORY] = unknown_value();
	else if (likely(holds_last_byte(line, address.bits, size)))
		machine->slots[SLOT_MEMORY] = line_load(line, address.bits);
	else
		return lookahead_load(machine, address.bits, size);
	return GO_ON;
}

INLINE int store(struct machine *machine, struct value address, __u64 size, struct value value)
{
	struct line *line = newest_in_bucket(&machine->memory, address.bits);

	/* A store to an unknown address could overwrite anything. */
	if (unlikely(address.unknown))
		return LOOKAHEAD_UNKNOWN_ADDRESS;
	if (unlikely(!holds_last_byte(line, address.bits, size)))
		return lookahead_store(machine, address.bits, size, value.bits, value.unknown);
	line_store(line, address.bits, size, value);
	return GO_ON;
}
