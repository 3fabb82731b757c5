/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The slow half of memory.h: accesses to a line that must be searched for, or that span two. */
#include "bpf/lookahead/x86/memory.h"

/* How many bytes of an access lie in its first line. */
INLINE __u64 head_size(__u64 address, __u64 size)
{
	__u64 room = LINE_SIZE - address % LINE_SIZE;

	return size < room ? size : room;
}

GLOBAL int lookahead_load(struct machine *machine, __u64 address, __u64 size)
{
	__u64 head = head_size(address, size);
	struct value *value, tail;
	int index;

	if (!machine)
		return LOOKAHEAD_INTERNAL;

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

GLOBAL int lookahead_store(struct machine *machine, __u64 address, __u64 size, __u64 bits,
			   __u64 unknown)
{
	__u64 head = head_size(address, size);
	int index;

	if (!machine)
		return LOOKAHEAD_INTERNAL;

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
