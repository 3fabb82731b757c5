/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * movs, stos, lods, cmps and scas. A repeated one does a little at a time and then runs again, as
 * on the real CPU, so its work counts against the cap on instructions.
 */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/memory.h"
#include "bpf/lookahead/x86/operations.h"

/* A longer copy or fill is not followed: its destination becomes unknown. */
#define MAX_FOLLOWED_BYTES 512

/* No address space is this large, so the CPU would fault before the end. */
#define IMPOSSIBLE_COUNT (1ULL << 56)

INLINE bool uses_source(const struct instruction *instruction)
{
	return instruction->operation != OP_STRING_STORE &&
	       instruction->operation != OP_STRING_SCAN;
}

INLINE bool writes_memory(const struct instruction *instruction)
{
	return instruction->operation <= OP_STRING_STORE;
}

INLINE void advance(struct machine *machine, const struct instruction *instruction, __u64 bytes)
{
	struct value *source = &machine->slots[SLOT_RSI], *target = &machine->slots[SLOT_RDI];
	__u64 distance = machine->backward ? 0 - bytes : bytes;

	if (uses_source(instruction))
		*source = derived(source->bits + distance, source->unknown);
	if (instruction->operation != OP_STRING_LOAD)
		*target = derived(target->bits + distance, target->unknown);
}

/* What stos stores: the accumulator, as often as it fits in a word. */
INLINE struct value fill_pattern(const struct machine *machine, __u64 size)
{
	struct value element = read_slot(machine, SLOT_RAX, size);

	return derived(element.bits * (~0ULL / size_mask(size)), element.unknown);
}

/* Handles one element, or for a copy or a fill as many as make `bytes`. */
INLINE int step_string(struct machine *machine, const struct instruction *instruction, __u64 bytes)
{
	struct value value;
	int stop = GO_ON;

	if (uses_source(instruction)) {
		stop = load(machine, whole_slot(machine, SLOT_RSI), bytes);
		value = read_slot(machine, SLOT_MEMORY, bytes);
	} else {
		value = fill_pattern(machine, instruction->size);
	}
	if (stop)
		return stop;

	if (writes_memory(instruction)) {
		stop = store(machine, whole_slot(machine, SLOT_RDI), bytes, value);
	} else if (instruction->operation == OP_STRING_LOAD) {
		write_slot(machine, SLOT_RAX, bytes, value);
	} else {
		stop = load(machine, whole_slot(machine, SLOT_RDI), bytes);
		subtract(machine, value, read_slot(machine, SLOT_MEMORY, bytes), known(0), bytes,
			 FLAGS_ALL);
	}
	advance(machine, instruction, bytes);
	return stop;
}

INLINE int skip_to_end(struct machine *machine, const struct instruction *instruction, __u64 bytes)
{
	struct value target = whole_slot(machine, SLOT_RDI);
	__u64 start = machine->backward ? target.bits + instruction->size - bytes : target.bits;

	if (target.unknown)
		return LOOKAHEAD_UNKNOWN_ADDRESS;
	advance(machine, instruction, bytes);
	machine->slots[SLOT_RCX].bits = 0;
	return lookahead_lose_range(&machine->memory, start, start + bytes);
}

/* A copy that runs into its own destination must go element by element. */
INLINE bool can_take_a_word(const struct machine *machine, const struct instruction *instruction,
			    __u64 bytes_left)
{
	__u64 gap = machine->slots[SLOT_RDI].bits - machine->slots[SLOT_RSI].bits;

	return writes_memory(instruction) && !machine->backward && bytes_left >= sizeof(__u64) &&
	       (!uses_source(instruction) || gap >= sizeof(__u64));
}

INLINE int repeat_if_due(struct machine *machine, const struct instruction *instruction)
{
	if (!machine->slots[SLOT_RCX].bits)
		return GO_ON;

	if (instruction->operation >= OP_STRING_COMPARE) {
		bool equal = machine->flags & FLAG_ZERO;

		if (machine->unknown_flags & FLAG_ZERO)
			return LOOKAHEAD_UNKNOWN_CONDITION;
		if (equal == !!(instruction->modifiers & MODIFIER_REPEAT_UNEQUAL))
			return GO_ON;
	}
	machine->slots[SLOT_IP].bits -= instruction->length;
	return GO_ON;
}

GLOBAL int lookahead_string(struct machine *machine, const struct instruction *instruction)
{
	__u64 bytes, bytes_left;
	struct value count;
	int stop;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	bytes = instruction->size;
	if (!(instruction->modifiers & MODIFIER_REPEAT))
		return step_string(machine, instruction, bytes);

	count = whole_slot(machine, SLOT_RCX);
	if (count.unknown)
		return LOOKAHEAD_UNKNOWN_CONDITION;
	if (!count.bits)
		return GO_ON;
	if (writes_memory(instruction) && count.bits >= IMPOSSIBLE_COUNT)
		return LOOKAHEAD_TRAP;

	bytes_left = count.bits * bytes;
	if (writes_memory(instruction) && bytes_left > MAX_FOLLOWED_BYTES)
		return skip_to_end(machine, instruction, bytes_left);
	if (can_take_a_word(machine, instruction, bytes_left))
		bytes = sizeof(__u64);

	machine->slots[SLOT_RCX].bits -= bytes / instruction->size;
	stop = step_string(machine, instruction, bytes);
	return stop ? stop : repeat_if_due(machine, instruction);
}
