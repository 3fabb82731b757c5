/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The rare kinds of operand: segments, 32-bit addresses, bit strings, and ah to bh. */
#include "bpf/lookahead/x86/execute.h"

INLINE void copy_high_bytes(struct machine *machine)
{
	for (__u32 i = 0; i < HIGH_BYTE_REGISTERS; i++) {
		struct value whole = whole_slot(machine, SLOT_RAX + i);

		machine->slots[SLOT_AH + i] = (struct value){ whole.bits >> 8, whole.unknown >> 1 };
	}
}

/* Returns the signed distance from the address to the operand-sized word that holds the bit. */
INLINE struct value bit_string_offset(const struct machine *machine,
				      const struct instruction *instruction)
{
	struct value bit = second_of(machine, instruction);
	__u64 size = instruction->size;

	return derived((sign_extend(bit.bits, size) >> 3) & (0 - size), bit.unknown);
}

INLINE struct value displace(struct value address, struct value offset)
{
	return derived(address.bits + offset.bits, address.unknown | offset.unknown);
}

GLOBAL int lookahead_unusual_operands(struct machine *machine,
				      const struct instruction *instruction)
{
	struct value address;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	address = whole_slot(machine, SLOT_ADDRESS);
	if (instruction->access & ACCESS_HIGH_BYTE)
		copy_high_bytes(machine);
	if (instruction->access & ACCESS_BIT_STRING)
		address = displace(address, bit_string_offset(machine, instruction));
	if (instruction->access & ACCESS_SHORT_ADDRESS)
		address.bits = (__u32)address.bits;
	if (instruction->access & ACCESS_SEGMENT)
		address = displace(address, whole_slot(machine, instruction->segment));
	machine->slots[SLOT_ADDRESS] = address;
	return GO_ON;
}
