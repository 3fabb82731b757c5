/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Operations on single bits, bit counts, mask registers and single flags. */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/operations.h"

INLINE __u64 trailing_zeros(__u64 bits, __u64 size)
{
	return count_ones(~bits & (bits - 1) & size_mask(size));
}

/* The unknown bytes that matter to a search from the low end: those up to the first set bit. */
INLINE __u64 unknown_from_below(struct value value)
{
	__u64 hits = ~(zero_bytes(value.bits) | value.unknown) & 0xff;

	return value.unknown & (hits ^ (hits - 1));
}

/*
 * Runs bsf and bsr. With no bit set they keep the destination, which glibc relies on, though some
 * CPUs may clear its upper half.
 */
INLINE void scan(struct machine *machine, const struct instruction *instruction, __u64 bits,
		 struct value position)
{
	struct value *old = &BOUNDED(machine->slots, instruction->destination);

	set_flags(machine, FLAGS_ALL, is_zero(bits) * FLAG_ZERO,
		  flags_if(position.unknown) | (FLAGS_ALL & ~FLAG_ZERO));
	if (position.unknown)
		*old = unknown_value();
	else if (bits)
		set_result(machine, instruction, position);
	else if (old->bits >> 32)
		old->unknown |= ALL_UNKNOWN & ~low_bits(sizeof(__u32));
}

/* Sets the flags of tzcnt and lzcnt, and passes their result on. */
INLINE struct value zero_count(struct machine *machine, __u64 bits, struct value count)
{
	set_flags(machine, FLAGS_ALL, is_zero(bits) * FLAG_CARRY | is_zero(count.bits) * FLAG_ZERO,
		  flags_if(count.unknown) | FLAG_SIGN | FLAG_OVERFLOW | FLAG_PARITY);
	return count;
}

INLINE struct value bit_test(struct machine *machine, const struct instruction *instruction,
			     struct value word, struct value position)
{
	__u64 number = position.bits & (instruction->size * 8 - 1) & 63;
	__u64 unknown = word.unknown | position.unknown;

	set_flags(machine, FLAGS_ALL & ~FLAG_ZERO, (word.bits >> number & 1) * FLAG_CARRY,
		  flags_if(unknown) | (FLAGS_ALL & ~FLAG_CARRY));
	return derived(apply_truth_table(instruction->variant, word.bits, 1ULL << number), unknown);
}

/* Sets the flags of a BMI instruction, and passes its result on. */
INLINE struct value with_carry(struct machine *machine, struct value result, __u64 carry,
			       __u64 size)
{
	set_flags(machine, FLAGS_ALL, zero_and_sign(result.bits, size) | carry * FLAG_CARRY,
		  flags_if(result.unknown) | FLAG_PARITY);
	return result;
}

INLINE struct value lowest_bit(struct machine *machine, const struct instruction *instruction,
			       struct value a)
{
	__u64 bits = apply_truth_table(instruction->variant, a.bits, a.bits - 1);
	__u64 carry = is_zero(a.bits) ^ is_zero(instruction->variant ^ TRUTH_A_ONLY);

	return with_carry(machine, derived(bits, a.unknown), carry, instruction->size);
}

INLINE struct value zero_high_bits(struct machine *machine, struct value a, struct value kept,
				   __u64 size)
{
	__u64 count = kept.bits & 0xff, keeps_all = count >= size * 8;

	if (!keeps_all)
		a.bits &= (1ULL << count) - 1;
	return with_carry(machine, derived(a.bits, a.unknown | (kept.unknown & 1)), keeps_all,
			  size);
}

INLINE struct value mask_unpack(struct value high, struct value low, __u64 half)
{
	low = truncated(low, half);
	return (struct value){ high.bits << half * 8 | low.bits,
			       high.unknown << half | low.unknown };
}

/* Computes the operations whose only effect on operands is to write the destination. */
INLINE struct value evaluate(struct machine *machine, const struct instruction *instruction,
			     struct value a, struct value b)
{
	__u64 size = instruction->size, unknown = a.unknown | b.unknown;

	switch (instruction->operation) {
	case OP_LOGIC:
		return (struct value){ apply_truth_table(instruction->variant, a.bits, b.bits),
				       unknown };
	case OP_AND_NOT:
		return with_carry(machine, derived(~a.bits & b.bits, unknown), 0, size);
	case OP_BIT_TEST:
		return bit_test(machine, instruction, a, b);
	case OP_TRAILING_ZEROS:
		return zero_count(machine, a.bits,
				  derived(trailing_zeros(a.bits, size), unknown_from_below(a)));
	case OP_LEADING_ZEROS:
		return zero_count(machine, a.bits,
				  derived(size * 8 - bit_length(a.bits), a.unknown));
	case OP_COUNT_ONES:
		set_flags(machine, FLAGS_ALL, is_zero(a.bits) * FLAG_ZERO,
			  flags_if(a.unknown) & FLAG_ZERO);
		return derived(count_ones(a.bits), a.unknown);
	case OP_LOWEST_BIT:
		return lowest_bit(machine, instruction, a);
	case OP_ZERO_HIGH_BITS:
		return zero_high_bits(machine, a, b, size);
	case OP_SWAP_BYTES:
		return derived(__builtin_bswap64(a.bits) >> headroom(size), a.unknown);
	default:
		return mask_unpack(a, b, size / 2);
	}
}

INLINE void change_flags(struct machine *machine, const struct instruction *instruction,
			 struct value a, struct value b)
{
	__u64 variant = instruction->variant;

	switch (instruction->operation) {
	case OP_MASK_OR_TEST:
		set_test_flags(machine, a.bits | b.bits,
			       (a.bits | b.bits) ^ size_mask(instruction->size),
			       a.unknown | b.unknown);
		break;
	case OP_MASK_TEST:
		set_test_flags(machine, a.bits & b.bits, ~a.bits & b.bits, a.unknown | b.unknown);
		break;
	case OP_CHANGE_CARRY:
		set_flags(machine, FLAG_CARRY, apply_truth_table(variant, machine->flags, 0),
			  variant == TRUTH_NOT_A ? machine->unknown_flags : 0);
		break;
	case OP_SET_DIRECTION:
		machine->backward = variant;
		break;
	default:
		/* xtest: the interrupt aborted any transaction, and xbegin ends a trace. */
		set_flags(machine, FLAGS_ALL, FLAG_ZERO, 0);
	}
}

GLOBAL int lookahead_bitwise(struct machine *machine, const struct instruction *instruction)
{
	struct value a, b;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	a = first_of(machine, instruction);
	b = second_of(machine, instruction);
	if (instruction->operation == OP_SCAN_FORWARD)
		scan(machine, instruction, a.bits,
		     derived(trailing_zeros(a.bits, instruction->size), unknown_from_below(a)));
	else if (instruction->operation == OP_SCAN_REVERSE)
		scan(machine, instruction, a.bits, derived(bit_length(a.bits) - 1, a.unknown));
	else if (instruction->operation >= OP_MASK_OR_TEST)
		change_flags(machine, instruction, a, b);
	else
		set_result(machine, instruction, evaluate(machine, instruction, a, b));
	return GO_ON;
}
