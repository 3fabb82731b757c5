/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Setting and testing the flags. Parity is seldom tested, so it is worked out only then. */
#pragma once

#include "bpf/lookahead/x86/machine.h"

/* Writes the flags in `written`. Those that are also in `unknown` become unknown. */
INLINE void set_flags(struct machine *machine, __u32 written, __u32 values, __u32 unknown)
{
	if (written & FLAG_PARITY)
		machine->parity_byte = !(values & FLAG_PARITY);
	if (written == FLAGS_ALL) {
		machine->flags = values;
		machine->unknown_flags = unknown;
		return;
	}
	machine->flags = blend(written, values, machine->flags);
	machine->unknown_flags = blend(written, unknown, machine->unknown_flags);
}

/*
 * Returns the flags that become unknown: all of them if any input was unknown, and otherwise none.
 */
INLINE __u32 flags_if(__u64 unknown_inputs)
{
	return (0 - unknown_inputs) >> 56 & FLAGS_ALL;
}

INLINE __u32 zero_and_sign(__u64 result, __u64 size)
{
	__u64 top = result << headroom(size);

	return is_zero(top) * FLAG_ZERO | (top >> 63) * FLAG_SIGN;
}

/* Writes flags as set_flags does, but takes parity from the low byte of an operation's result. */
INLINE void set_result_flags(struct machine *machine, __u64 result, __u32 written, __u32 values,
			     __u32 unknown)
{
	set_flags(machine, written, values, unknown);
	if (written & FLAG_PARITY)
		machine->parity_byte = result;
}

INLINE __u32 flags_with_parity(const struct machine *machine)
{
	/* Bit n of this number says whether n has an even number of ones. */
	const __u32 even = 0x9669;
	__u32 folded = (machine->parity_byte ^ machine->parity_byte >> 4) & 15;

	return blend(FLAG_PARITY, (even >> folded) * FLAG_PARITY, machine->flags);
}

/* Bit n of `carries` says that bit n of an addition carried out, or of a subtraction borrowed. */
INLINE __u32 arithmetic_flags(__u64 result, __u64 carries, __u64 size)
{
	__u64 top = carries << headroom(size);

	return zero_and_sign(result, size) | (top >> 63) * FLAG_CARRY |
	       ((top ^ top << 1) >> 63) * FLAG_OVERFLOW;
}

INLINE __u64 borrows_of(__u64 a, __u64 b, __u64 difference)
{
	return blend(a ^ b, b, difference);
}

/* Returns a + b + carry, and sets the flags in `written`. */
INLINE struct value add(struct machine *machine, struct value a, struct value b, struct value carry,
			__u64 size, __u32 written)
{
	__u64 sum = a.bits + b.bits + carry.bits, unknown = a.unknown | b.unknown | carry.unknown;

	set_result_flags(machine, sum, written,
			 arithmetic_flags(sum, carries_of(a.bits, b.bits, sum), size),
			 flags_if(unknown));
	return derived(sum, unknown);
}

/* Returns a - b - borrow, and sets the flags in `written`. */
INLINE struct value subtract(struct machine *machine, struct value a, struct value b,
			     struct value borrow, __u64 size, __u32 written)
{
	__u64 rest = a.bits - b.bits - borrow.bits;
	__u64 unknown = a.unknown | b.unknown | borrow.unknown;

	set_result_flags(machine, rest, written,
			 arithmetic_flags(rest, borrows_of(a.bits, b.bits, rest), size),
			 flags_if(unknown));
	return derived(rest, unknown);
}

INLINE void set_logic_flags(struct machine *machine, struct value result, __u64 size)
{
	set_result_flags(machine, result.bits, FLAGS_ALL, zero_and_sign(result.bits, size),
			 flags_if(result.unknown) & (FLAG_ZERO | FLAG_SIGN | FLAG_PARITY));
}

/* Sets the zero and carry flags if their words are zero, as ptest, ktest and kortest do. */
INLINE void set_test_flags(struct machine *machine, __u64 for_zero, __u64 for_carry, bool unknown)
{
	set_flags(machine, FLAGS_ALL,
		  is_zero(for_zero) * FLAG_ZERO | is_zero(for_carry) * FLAG_CARRY,
		  unknown ? FLAG_ZERO | FLAG_CARRY : 0);
}

INLINE struct value carry_flag(const struct machine *machine)
{
	return derived(machine->flags & FLAG_CARRY, machine->unknown_flags & FLAG_CARRY);
}

/* Truth tables over the five flags: bit n says whether the flag is set in the number n. */
#define WHEN_CARRY 0xaaaaaaaaU
#define WHEN_ZERO 0xccccccccU
#define WHEN_SIGN 0xf0f0f0f0U
#define WHEN_OVERFLOW 0xff00ff00U
#define WHEN_PARITY 0xffff0000U

/* The conditions, in the order of their encoding. The next opcode after each is its negation. */
TABLE struct condition {
	__u32 truth;
	__u32 needs;
} conditions[8] = {
	{ WHEN_OVERFLOW, FLAG_OVERFLOW },
	{ WHEN_CARRY, FLAG_CARRY },
	{ WHEN_ZERO, FLAG_ZERO },
	{ WHEN_CARRY | WHEN_ZERO, FLAG_CARRY | FLAG_ZERO },
	{ WHEN_SIGN, FLAG_SIGN },
	{ WHEN_PARITY, FLAG_PARITY },
	{ WHEN_SIGN ^ WHEN_OVERFLOW, FLAG_SIGN | FLAG_OVERFLOW },
	{ WHEN_ZERO | (WHEN_SIGN ^ WHEN_OVERFLOW), FLAG_ZERO | FLAG_SIGN | FLAG_OVERFLOW },
};

/* Returns 1 or 0 for the condition of a jcc, setcc or cmovcc. */
INLINE struct value condition_of(const struct machine *machine,
				 const struct instruction *instruction)
{
	const struct condition *condition = &BOUNDED(conditions, instruction->opcode >> 1);
	__u32 flags = machine->flags;

	if (unlikely(condition->needs == FLAG_PARITY))
		flags = flags_with_parity(machine);
	return derived((condition->truth >> (flags & FLAGS_ALL) ^ instruction->opcode) & 1,
		       machine->unknown_flags & condition->needs);
}
