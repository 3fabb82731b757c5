/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Scalar floating point in SSE and AVX. Each instruction computes the lowest element of a vector
 * register, and takes the rest of its lowest 16 bytes from a source.
 */
#include "bpf/lookahead/soft_float.h"
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/operations.h"

/* The immediate of roundsd has a direction in its low two bits, unless it has this bit. */
#define ROUND_AS_MXCSR_SAYS 4

/* A root takes about as long as this many plain instructions, and the other operations two. */
#define STEPS_OF_ROOT 8

/* The lowest `size` bytes of a vector register or of any other slot. */
INLINE struct value element_of(const struct machine *machine, __u32 slot, __u64 size)
{
	if (!is_vector(slot))
		return read_slot(machine, wrap(slot, SLOT_VECTOR), size);
	return truncated((struct value){ BOUNDED(machine->vector_words, slot)[0],
					 BOUNDED(machine->vector_unknown, slot) },
			 size);
}

GLOBAL __u64 lookahead_float_operand(const struct machine *machine, __u32 slot, __u32 size)
{
	struct value element;

	if (!machine)
		return FLOAT_UNKNOWN;

	element = element_of(machine, slot, size);
	return element.unknown ? FLOAT_UNKNOWN : float_widen(element.bits, size);
}

INLINE __u64 result_size(const struct instruction *instruction)
{
	return instruction->variant ? instruction->variant : instruction->rm_size;
}

INLINE __u32 format_of(const struct machine *machine, const struct instruction *instruction)
{
	return (result_size(instruction) == sizeof(__u32)) * FORMAT_SINGLE |
	       machine->rounds_to_nearest * FORMAT_NEAREST;
}

INLINE __u32 direction_of_mxcsr(const struct machine *machine)
{
	return machine->rounds_to_nearest ? TO_NEAREST : ANY_DIRECTION;
}

/* With EVEX, the immediate's high bits can ask to keep a fraction, which is not modelled. */
INLINE __u64 round_to_whole(const struct machine *machine, const struct instruction *instruction,
			    __u64 number)
{
	__u8 control = instruction->immediate;

	if (control >> 4)
		return FLOAT_UNKNOWN;
	return float_to_whole(number, control & ROUND_AS_MXCSR_SAYS ? direction_of_mxcsr(machine)
								    : control & 3);
}

/*
 * The digits of vfmadd132, 213 and 231 say which operands are multiplied, and which is added. The
 * high four bits of the opcode choose among those, and its bits 1 and 2 negate the two terms.
 */
INLINE __u64 multiply_add(const struct instruction *instruction, __u64 old, __u64 first,
			  __u64 second, __u32 format)
{
	__u32 order = instruction->opcode >> 4;
	__u64 addend = order == 0x9 ? first : order == 0xa ? second : old;

	return float_multiply_add(
		float_negate_if(order == 0xb ? first : old, instruction->opcode >> 2 & 1),
		order == 0xa ? first : second,
		float_negate_if(addend, instruction->opcode >> 1 & 1), format);
}

/* Computes a result from the first source, the second and the destination, or those that it uses.
 */
INLINE __u64 result_of(const struct machine *machine, const struct instruction *instruction,
		       __u64 a, __u64 b, __u64 old)
{
	__u32 format = format_of(machine, instruction);

	switch (instruction->operation) {
	case OP_FLOAT_ADD:
		return float_add(a, b, format);
	case OP_FLOAT_SUBTRACT:
		return float_add(a, float_negate_if(b, 1), format);
	case OP_FLOAT_MULTIPLY:
		return float_multiply(a, b, format);
	case OP_FLOAT_DIVIDE:
		return float_divide(a, b, format);
	case OP_FLOAT_MULTIPLY_ADD:
		return multiply_add(instruction, old, a, b, format);
	case OP_FLOAT_ROOT:
		return float_root(b, format);
	case OP_FLOAT_ROUND:
		return float_convert(round_to_whole(machine, instruction, b), format);
	default:
		return float_convert(b, format);
	}
}

/* Replaces the destination's lowest element. The bytes up to the 16th come from slot `rest`. */
GLOBAL int lookahead_write_element(struct machine *machine, const struct instruction *instruction,
				   __u32 rest, __u64 bits, __u64 unknown)
{
	__u64 *words, *unknown_bytes, size;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	size = result_size(instruction);
	words = BOUNDED(machine->vector_words, instruction->destination);
	unknown_bytes = &BOUNDED(machine->vector_unknown, instruction->destination);
	words[0] = blend(size_mask(size), bits, BOUNDED(machine->vector_words, rest)[0]);
	words[1] = BOUNDED(machine->vector_words, rest)[1];
	*unknown_bytes = blend(low_bits(size), unknown, BOUNDED(machine->vector_unknown, rest));

	if (instruction->modifiers & MODIFIER_CLEARS_UPPER) {
		fill_words(words + 2, VECTOR_WORDS - 2, 0);
		*unknown_bytes &= low_bits(SSE_SIZE);
	}
	return GO_ON;
}

INLINE int write_float(struct machine *machine, const struct instruction *instruction, __u64 bits)
{
	__u32 rest = instruction->operation == OP_FLOAT_MULTIPLY_ADD ? instruction->destination
								     : instruction->first;

	return lookahead_write_element(machine, instruction, rest, bits, 0 - is_zero(~bits));
}

/* A number that the register cannot hold gives the CPU's mark for that, which is left unknown. */
INLINE struct value to_integer(__u64 whole, __u64 size)
{
	__s64 exponent = exponent_of(whole);
	__u64 magnitude = significand_of(whole);

	if (exponent + DOUBLE_FRACTION_BITS >= (__s64)size * 8 - 1)
		return unknown_value();
	magnitude = exponent < 0 ? magnitude >> (-exponent & 63) : magnitude << exponent;
	return known(with_sign(magnitude, whole >> 63));
}

/* Gives the orders for which a predicate of cmpsd holds. Its bit 4 only concerns exceptions. */
INLINE __u32 orders_of(const struct instruction *instruction)
{
	TABLE __u8 orders[4] = { ORDER_EQUAL, ORDER_LESS, ORDER_LESS | ORDER_EQUAL, ORDER_NONE };
	__u32 predicate = instruction->immediate, holds = BOUNDED(orders, predicate);

	if (predicate & 4)
		holds = ~holds;
	if (predicate & 8 && instruction->modifiers & MODIFIER_CLEARS_UPPER)
		holds ^= ORDER_NONE;
	return holds;
}

/* Runs the operations that depend on how their operands compare. */
GLOBAL int lookahead_float_ordered(struct machine *machine, const struct instruction *instruction,
				   __u32 order)
{
	__u64 unknown = 0 - is_zero(order), holds;
	__u32 chosen;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	if (instruction->operation == OP_FLOAT_COMPARE) {
		set_flags(machine, FLAGS_ALL,
			  !!(order & (ORDER_LESS | ORDER_NONE)) * FLAG_CARRY |
				  !!(order & (ORDER_EQUAL | ORDER_NONE)) * FLAG_ZERO |
				  !!(order & ORDER_NONE) * FLAG_PARITY,
			  unknown & (FLAG_CARRY | FLAG_ZERO | FLAG_PARITY));
		return GO_ON;
	}
	if (instruction->operation == OP_FLOAT_TEST) {
		holds = is_zero(orders_of(instruction) & order) ^ 1;
		if (is_vector(instruction->destination))
			return lookahead_write_element(machine, instruction, instruction->first,
						       0 - holds, unknown);
		write_slot(machine, instruction->destination, sizeof(__u64),
			   (struct value){ holds, unknown & 1 });
		return GO_ON;
	}

	/* minsd and maxsd give their second operand, as it is, unless the first one wins. */
	chosen = instruction->operation == OP_FLOAT_MINIMUM ? ORDER_LESS : ORDER_GREATER;
	chosen = order == chosen ? instruction->first : instruction->second;
	return lookahead_write_element(machine, instruction, instruction->first,
				       element_of(machine, chosen, instruction->rm_size).bits,
				       unknown);
}

INLINE int take_integer(struct machine *machine, const struct instruction *instruction)
{
	struct value integer = read_slot(machine, instruction->second, instruction->rm_size);
	__u64 result = FLOAT_UNKNOWN;

	if (instruction->operation == OP_SET_MXCSR) {
		machine->rounds_to_nearest = !integer.unknown && !(integer.bits & MXCSR_ROUNDING);
		return GO_ON;
	}
	if (!integer.unknown)
		result = float_from_integer(sign_extend(integer.bits, instruction->rm_size),
					    format_of(machine, instruction));
	return write_float(machine, instruction, result);
}

GLOBAL int lookahead_float(struct machine *machine, const struct instruction *instruction)
{
	__u64 first = FLOAT_UNKNOWN, old = FLOAT_UNKNOWN, second;
	__u32 operation;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	operation = instruction->operation;
	machine->progress.steps_left -= operation == OP_FLOAT_ROOT ? STEPS_OF_ROOT - 1 : 1;
	if (operation <= OP_FLOAT_FROM_INTEGER)
		return take_integer(machine, instruction);

	second = lookahead_float_operand(machine, instruction->second, instruction->rm_size);
	if (operation <= OP_FLOAT_TRUNCATE) {
		second = float_to_whole(second, operation == OP_FLOAT_TRUNCATE
							? TOWARD_ZERO
							: direction_of_mxcsr(machine));
		set_result(machine, instruction, to_integer(second, instruction->size));
		return GO_ON;
	}

	if (operation >= OP_FLOAT_ADD)
		first = lookahead_float_operand(machine, instruction->first, instruction->rm_size);
	if (operation >= OP_FLOAT_COMPARE)
		return lookahead_float_ordered(machine, instruction, float_compare(first, second));
	if (operation == OP_FLOAT_MULTIPLY_ADD)
		old = lookahead_float_operand(machine, instruction->destination,
					      instruction->rm_size);
	return write_float(machine, instruction,
			   result_of(machine, instruction, first, second, old));
}
