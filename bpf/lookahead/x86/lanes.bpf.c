/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Vector operations in which each element depends on the same element of the operands alone. */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/operations.h"

/* The immediate of vpcmp. Bit 2 negates. */
enum predicate {
	PREDICATE_EQUAL,
	PREDICATE_LESS,
	PREDICATE_LESS_OR_EQUAL,
	PREDICATE_FALSE,
	PREDICATE_NEGATED,
};

/* The functions below work on all elements of a word at once. `tops` has each element's top bit. */
INLINE __u64 add_elements(__u64 a, __u64 b, __u64 tops)
{
	return ((a & ~tops) + (b & ~tops)) ^ ((a ^ b) & tops);
}

INLINE __u64 subtract_elements(__u64 a, __u64 b, __u64 tops)
{
	return ((a | tops) - (b & ~tops)) ^ ((a ^ ~b) & tops);
}

/* Each comparison below answers in the top bit of each element. */
INLINE __u64 are_nonzero(__u64 a, __u64 tops)
{
	return ((a & ~tops) + ~tops) | a;
}

INLINE __u64 are_below(__u64 a, __u64 b, __u64 tops)
{
	return borrows_of(a, b, subtract_elements(a, b, tops));
}

INLINE __u64 compare_unsigned(__u64 predicate, __u64 a, __u64 b, __u64 tops)
{
	__u64 equal = ~are_nonzero(a ^ b, tops), less = are_below(a, b, tops), answer = 0;

	if (predicate % PREDICATE_NEGATED == PREDICATE_EQUAL)
		answer = equal;
	else if (predicate % PREDICATE_NEGATED == PREDICATE_LESS)
		answer = less;
	else if (predicate % PREDICATE_NEGATED == PREDICATE_LESS_OR_EQUAL)
		answer = less | equal;
	return predicate & PREDICATE_NEGATED ? ~answer : answer;
}

INLINE __u64 compare(const struct instruction *instruction, __u64 a, __u64 b, __u64 tops)
{
	switch (instruction->operation) {
	case OP_LANE_EQUAL:
		return ~are_nonzero(a ^ b, tops);
	case OP_LANE_GREATER:
		return are_below(b ^ tops, a ^ tops, tops);
	case OP_LANE_COMPARE:
		return compare_unsigned(instruction->immediate, a ^ tops, b ^ tops, tops);
	case OP_LANE_COMPARE_UNSIGNED:
		return compare_unsigned(instruction->immediate, a, b, tops);
	case OP_LANE_TEST:
		return are_nonzero(a & b, tops);
	default:
		return ~are_nonzero(a & b, tops);
	}
}

/* Copies the top bit of each element to all its bits. */
INLINE __u64 fill_elements(__u64 answers, __u64 element)
{
	answers &= element_tops(element);
	return (answers - (answers >> ((8 << (element & 3)) - 1))) | answers;
}

GLOBAL __u64 lookahead_lane_word(const struct instruction *instruction, __u64 a, __u64 b, __u64 old)
{
	__u64 element, tops;

	if (!instruction)
		return 0;

	element = instruction->variant;
	tops = element_tops(element);
	switch (instruction->operation) {
	case OP_LANE_AND:
		return a & b;
	case OP_LANE_AND_NOT:
		return ~a & b;
	case OP_LANE_OR:
		return a | b;
	case OP_LANE_XOR:
		return a ^ b;
	case OP_LANE_TERNARY:
		return blend(old, apply_truth_table(instruction->immediate >> 4, a, b),
			     apply_truth_table(instruction->immediate, a, b));
	case OP_LANE_ADD:
		return add_elements(a, b, tops);
	case OP_LANE_SUBTRACT:
		return subtract_elements(a, b, tops);
	case OP_LANE_MINIMUM:
		return blend(fill_elements(are_below(a, b, tops), element), a, b);
	case OP_LANE_MAXIMUM:
		return blend(fill_elements(are_below(a, b, tops), element), b, a);
	default:
		return fill_elements(compare(instruction, a, b, tops), element);
	}
}

/* Makes every element that has an unknown byte wholly unknown. */
INLINE __u64 whole_elements(__u64 unknown, __u64 element)
{
	TABLE __u64 lower_halves[3] = { 0x5555555555555555, 0x3333333333333333,
					0x0f0f0f0f0f0f0f0f };

	for (__u32 i = 0; i < COUNT_OF(lower_halves) && i < element; i++)
		unknown |= (unknown & lower_halves[i]) << (1 << i) |
			   (unknown >> (1 << i) & lower_halves[i]);
	return unknown;
}

GLOBAL int lookahead_lanes(struct machine *machine, const struct instruction *instruction)
{
	const struct vector *a, *b, *old;
	struct vector *result;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	a = &machine->operands[VECTOR_FIRST];
	b = &machine->operands[VECTOR_SECOND];
	old = &machine->operands[VECTOR_OLD];
	result = &machine->operands[VECTOR_RESULT];
	for (__u64 i = 0; i < VECTOR_WORDS && i * 8 < instruction->size; i++)
		result->words[i] =
			lookahead_lane_word(instruction, a->words[i], b->words[i], old->words[i]);

	result->unknown = a->unknown | b->unknown;
	if (instruction->operation == OP_LANE_TERNARY)
		result->unknown |= old->unknown;
	if (instruction->operation >= OP_LANE_ADD)
		result->unknown = whole_elements(result->unknown, instruction->variant);
	return GO_ON;
}
