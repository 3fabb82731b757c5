/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Vector instructions, and those that are stepped over. The operands are copied out, the result is
 * computed from the copies, the write mask is applied, and the result is written back.
 */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/memory.h"
#include "bpf/lookahead/x86/operations.h"

#define SSE_REGISTERS 16

INLINE __u64 word_size(__u64 bytes_left)
{
	return bytes_left < sizeof(__u64) ? bytes_left : sizeof(__u64);
}

INLINE int load_vector(struct machine *machine, struct vector *vector, __u64 size)
{
	const struct value *address = &machine->slots[SLOT_ADDRESS];
	const struct value *word = &machine->slots[SLOT_MEMORY];

	vector->unknown = address->unknown ? ~0ULL : 0;
	if (address->unknown)
		return GO_ON;

	for (__u64 i = 0; i < VECTOR_WORDS && i * 8 < size; i++) {
		int stop = load_anywhere(machine, address->bits + i * 8, word_size(size - i * 8));

		if (stop)
			return stop;
		vector->words[i] = word->bits;
		vector->unknown |= (word->unknown & ALL_UNKNOWN) << i * 8;
	}
	return GO_ON;
}

/* Fills a working copy with the first `size` bytes of any slot, and zeros. */
GLOBAL int lookahead_vector_read(struct machine *machine, __u32 role, __u32 slot, __u64 size)
{
	struct vector *vector;
	int stop = GO_ON;

	if (!machine)
		return LOOKAHEAD_INTERNAL;

	vector = &BOUNDED(machine->operands, role);
	fill_words(vector->words, VECTOR_WORDS, 0);
	if (is_vector(slot)) {
		const __u64 *words = BOUNDED(machine->vector_words, slot);

		for (__u64 i = 0; i < VECTOR_WORDS && i * 8 < size; i++)
			vector->words[i] = words[i];
		vector->unknown = BOUNDED(machine->vector_unknown, slot);
	} else if (slot == SLOT_MEMORY) {
		stop = load_vector(machine, vector, size);
	} else {
		vector->words[0] = BOUNDED(machine->slots, slot).bits;
		vector->unknown = BOUNDED(machine->slots, slot).unknown;
	}

	vector->words[0] &= size_mask(word_size(size));
	vector->unknown &= low_bits(size);
	return stop;
}

INLINE int store_vector(struct machine *machine, const struct vector *vector, __u64 size)
{
	const struct value *address = &machine->slots[SLOT_ADDRESS];

	if (address->unknown)
		return LOOKAHEAD_UNKNOWN_ADDRESS;

	for (__u64 i = 0; i < VECTOR_WORDS && i * 8 < size; i++) {
		int stop = store_anywhere(machine, address->bits + i * 8, word_size(size - i * 8),
					  vector->words[i], vector->unknown >> i * 8);

		if (stop)
			return stop;
	}
	return GO_ON;
}

INLINE void write_register(struct machine *machine, const struct instruction *instruction,
			   const struct vector *vector)
{
	__u64 *words = BOUNDED(machine->vector_words, instruction->destination);
	__u64 *unknown = &BOUNDED(machine->vector_unknown, instruction->destination);

	if (instruction->modifiers & MODIFIER_CLEARS_UPPER) {
		fill_words(words, VECTOR_WORDS, 0);
		*unknown = 0;
	}
	for (__u64 i = 0; i < VECTOR_WORDS && i * 8 < instruction->size; i++)
		words[i] = vector->words[i];
	*unknown = blend(low_bits(instruction->size), vector->unknown, *unknown);
}

/* Writes VECTOR_RESULT to the destination. */
GLOBAL int lookahead_vector_write(struct machine *machine, const struct instruction *instruction)
{
	const struct vector *result;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	result = &machine->operands[VECTOR_RESULT];
	if (instruction->destination == SLOT_MEMORY)
		return store_vector(machine, result, instruction->rm_size);
	if (is_vector(instruction->destination))
		write_register(machine, instruction, result);
	else
		write_slot(machine, instruction->destination, sizeof(__u64),
			   (struct value){ result->words[0], result->unknown });
	return GO_ON;
}

/* Repeats each of the low 32 bits: bit n becomes bits 2n and 2n + 1. */
INLINE __u64 double_bits(__u64 bits)
{
	bits = (__u32)bits;
	bits = (bits | bits << 16) & 0x0000ffff0000ffff;
	bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
	bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
	bits = (bits | bits << 2) & 0x3333333333333333;
	return ((bits | bits << 1) & 0x5555555555555555) * 3;
}

/* Turns a bit for each element into a bit for each byte. */
GLOBAL __u64 lookahead_selected_bytes(__u64 mask, __u32 element)
{
	for (__u32 i = 0; i < 3 && i < element; i++)
		mask = double_bits(mask);
	return mask;
}

/* Returns the instruction's write mask, or all ones if it has none. */
INLINE struct value write_mask_of(const struct machine *machine,
				  const struct instruction *instruction)
{
	if (!instruction->write_mask)
		return known(~0ULL);
	return whole_slot(machine, SLOT_MASK + instruction->write_mask);
}

/* Takes the elements that the write mask leaves out from VECTOR_OLD. */
GLOBAL int lookahead_merge_masked(struct machine *machine, const struct instruction *instruction)
{
	struct vector *result, *old;
	struct value mask;
	__u64 selected;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	result = &machine->operands[VECTOR_RESULT];
	old = &machine->operands[VECTOR_OLD];
	mask = write_mask_of(machine, instruction);
	selected = lookahead_selected_bytes(mask.bits, instruction->variant);
	for (__u64 i = 0; i < VECTOR_WORDS; i++)
		result->words[i] =
			blend(bytes_from_bits(selected >> i * 8), result->words[i], old->words[i]);
	result->unknown = mask.unknown ? ~0ULL : blend(selected, result->unknown, old->unknown);
	return GO_ON;
}

INLINE int apply_mask(struct machine *machine, const struct instruction *instruction)
{
	__u32 rest =
		instruction->modifiers & MODIFIER_ZEROING ? SLOT_ZERO : instruction->destination;
	int stop = lookahead_vector_read(machine, VECTOR_OLD, rest, instruction->size);

	return stop ? stop : lookahead_merge_masked(machine, instruction);
}

/* Gathers the top bit of each element of VECTOR_RESULT in a general or mask register. */
GLOBAL int lookahead_write_signs(struct machine *machine, const struct instruction *instruction)
{
	/* Multiplying by one of these gathers the top bits of a word's elements at its top. */
	TABLE __u64 gatherers[4] = { 0x0002040810204081, 0x0000200040008001, 0x80000001, 1 };
	__u64 signs = 0, element, per_word, unknown;
	const struct vector *result;
	struct value mask;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	result = &machine->operands[VECTOR_RESULT];
	element = instruction->variant & 3;
	per_word = 8 >> element;
	for (__u64 i = 0; i < VECTOR_WORDS && i * 8 < instruction->size; i++) {
		__u64 tops = result->words[i] & element_tops(element);

		signs |= tops * BOUNDED(gatherers, element) >> (64 - per_word) << i * per_word;
	}

	mask = write_mask_of(machine, instruction);
	unknown = result->unknown & low_bits(instruction->size) &
		  lookahead_selected_bytes(mask.bits, element);
	write_slot(machine, instruction->destination, sizeof(__u64),
		   derived(signs & mask.bits, mask.unknown | (is_zero(unknown) ^ 1)));
	return GO_ON;
}

/* Runs ptest, which only sets flags. */
INLINE void test_bits(struct machine *machine)
{
	const struct vector *a = &machine->operands[VECTOR_FIRST];
	const struct vector *b = &machine->operands[VECTOR_SECOND];
	__u64 both = 0, second_only = 0;

	for (__u64 i = 0; i < VECTOR_WORDS; i++) {
		both |= a->words[i] & b->words[i];
		second_only |= ~a->words[i] & b->words[i];
	}
	set_test_flags(machine, both, second_only, a->unknown | b->unknown);
}

INLINE void broadcast(struct vector *vector, __u64 element_size)
{
	fill_words(vector->words, VECTOR_WORDS,
		   vector->words[0] * (~0ULL / size_mask(element_size)));
	vector->unknown = vector->unknown ? ~0ULL : 0;
}

/* Reads a vector instruction's operands, and puts its result in operands[VECTOR_RESULT]. */
INLINE int compute(struct machine *machine, const struct instruction *instruction)
{
	__u32 operation = instruction->operation;
	int stop;

	stop = lookahead_vector_read(
		machine, operation < OP_VECTOR_TEST ? VECTOR_RESULT : VECTOR_SECOND,
		instruction->second,
		operation == OP_EXTRACT ? instruction->size : instruction->rm_size);
	if (operation == OP_BROADCAST)
		broadcast(&machine->operands[VECTOR_RESULT], instruction->rm_size);
	if (stop || operation < OP_VECTOR_TEST)
		return stop;

	stop = lookahead_vector_read(machine, VECTOR_FIRST, instruction->first, instruction->size);
	if (operation == OP_LANE_TERNARY)
		lookahead_vector_read(machine, VECTOR_OLD, instruction->destination,
				      instruction->size);
	if (stop)
		return stop;

	if (operation >= OP_UNPACK_LOW)
		return lookahead_shuffle(machine, instruction);
	if (operation >= OP_LANE_AND)
		return lookahead_lanes(machine, instruction);
	test_bits(machine);
	return GO_ON;
}

/* Makes an unmodelled instruction's outputs unknown. A vector register is lost as a whole. */
INLINE int forget(struct machine *machine, const struct instruction *instruction)
{
	set_flags(machine, instruction->variant, 0, FLAGS_ALL);
	BOUNDED(machine->slots, instruction->first) = unknown_value();
	BOUNDED(machine->slots, instruction->second) = unknown_value();

	if (is_vector(instruction->destination)) {
		BOUNDED(machine->vector_unknown, instruction->destination) = ~0ULL;
		return GO_ON;
	}
	machine->operands[VECTOR_RESULT].unknown = ~0ULL;
	if (instruction->destination >= SLOT_AH && instruction->destination < SLOT_NONE) {
		set_result(machine, instruction, unknown_value());
		return GO_ON;
	}
	return lookahead_vector_write(machine, instruction);
}

/* Marks the bytes that vzeroupper or vzeroall clears as unknown: no code relies on the zeros. */
INLINE void zero_upper(struct machine *machine, const struct instruction *instruction)
{
	__u64 lost = instruction->size == SSE_SIZE ? ~low_bits(SSE_SIZE) : ~0ULL;

	for (__u32 i = 0; i < SSE_REGISTERS; i++)
		machine->vector_unknown[i] |= lost;
}

GLOBAL int lookahead_vector(struct machine *machine, const struct instruction *instruction)
{
	int stop;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	if (instruction->operation == OP_FORGET)
		return forget(machine, instruction);
	if (instruction->operation == OP_ZERO_UPPER) {
		zero_upper(machine, instruction);
		return GO_ON;
	}

	/* The cap on steps bounds a trace's time, so charge a step for each word of the vector. */
	machine->progress.steps_left -= instruction->size / sizeof(__u64);
	stop = compute(machine, instruction);
	if (stop || instruction->operation == OP_VECTOR_TEST)
		return stop;
	if (instruction->operation == OP_VECTOR_SIGNS ||
	    (instruction->destination >= SLOT_MASK && !is_vector(instruction->destination)))
		return lookahead_write_signs(machine, instruction);

	if (instruction->write_mask)
		stop = apply_mask(machine, instruction);
	return stop ? stop : lookahead_vector_write(machine, instruction);
}
