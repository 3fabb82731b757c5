/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Shifts and rotations. */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/operations.h"

struct shifted {
	__u64 bits;
	__u64 carry; /* the last bit shifted out, in bit 0 */
};

/* Shifts left, taking new bits from `filling`: a constant for a shift, `bits` for a rotation. */
INLINE struct shifted funnel_left(__u64 bits, __u64 filling, __u64 count, __u64 size)
{
	return (struct shifted){ bits << count | filling << headroom(size) >> 1 >> (63 - count),
				 sign_of(bits << ((count - 1) & 63), size) };
}

INLINE struct shifted funnel_right(__u64 bits, __u64 filling, __u64 count, __u64 size)
{
	return (struct shifted){ bits >> count | filling << 1 << (63 - count) >> headroom(size),
				 bits >> ((count - 1) & 63) };
}

/* `old` is shifted, and `bits` fills it up: the same, the source of shld and shrd, or the carry. */
INLINE struct shifted shift(__u32 operation, __u64 bits, __u64 old, __u64 count, __u64 size)
{
	struct shifted result;

	switch (operation) {
	case OP_SHIFT_LEFT:
		return funnel_left(bits, 0, count, size);
	case OP_SHIFT_RIGHT:
		return funnel_right(bits, 0, count, size);
	case OP_SHIFT_SIGNED:
		return (struct shifted){ sign_extend(bits, size) >> count,
					 sign_extend(bits, size) >> ((count - 1) & 63) };
	case OP_ROTATE_LEFT:
		result = funnel_left(bits, bits, count & (size * 8 - 1), size);
		return (struct shifted){ result.bits, result.bits };
	case OP_ROTATE_RIGHT:
		result = funnel_right(bits, bits, count & (size * 8 - 1), size);
		return (struct shifted){ result.bits, sign_of(result.bits, size) };
	case OP_ROTATE_CARRY_LEFT:
	case OP_FUNNEL_LEFT:
		return funnel_left(old, bits, count, size);
	default:
		return funnel_right(old, bits, count, size);
	}
}

INLINE void set_shift_flags(struct machine *machine, const struct instruction *instruction,
			    struct shifted result, __u64 old, __u64 count, __u64 unknown_inputs)
{
	__u32 operation = instruction->operation, size = instruction->size;
	__u32 written = FLAGS_ALL, unknown = flags_if(unknown_inputs);

	if (operation >= OP_ROTATE_LEFT && operation <= OP_ROTATE_CARRY_RIGHT)
		written = FLAG_CARRY | FLAG_OVERFLOW;
	/* The architecture leaves these flags undefined. */
	if (count != 1)
		unknown |= FLAG_OVERFLOW;
	if (count >= size * 8)
		unknown |= FLAG_CARRY;

	set_result_flags(machine, result.bits, written,
			 zero_and_sign(result.bits, size) | (result.carry & 1) * FLAG_CARRY |
				 sign_of(result.bits ^ old, size) * FLAG_OVERFLOW,
			 unknown);
}

GLOBAL int lookahead_shift(struct machine *machine, const struct instruction *instruction)
{
	struct value value, old, count;
	struct shifted result;
	__u64 unknown;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	old = value = first_of(machine, instruction);
	count = read_slot(machine, instruction->second, 1);
	count.bits &= 31 | (instruction->size & 8) * 4;
	if (unlikely(instruction->operation >= OP_FUNNEL_LEFT)) {
		old = read_slot(machine, instruction->destination, instruction->size);
		if (count.bits > instruction->size * 8U)
			count = unknown_value(); /* the result is undefined */
	} else if (unlikely(instruction->operation >= OP_ROTATE_CARRY_LEFT)) {
		value = carry_flag(machine);
		value.bits = 0 - value.bits;
	}

	unknown = value.unknown | old.unknown | count.unknown;
	result = shift(instruction->operation, value.bits, old.bits, count.bits, instruction->size);
	set_result(machine, instruction, derived(result.bits, unknown));

	/* A count of zero leaves the flags alone. */
	if (instruction->variant != VARIANT_KEEPS_FLAGS && (count.bits | count.unknown))
		set_shift_flags(machine, instruction, result, old.bits, count.bits, unknown);
	return GO_ON;
}
