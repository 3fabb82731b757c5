/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Arithmetic beyond plain addition and subtraction, and the exchanges. */
#include "bpf/lookahead/x86/flags.h"
#include "bpf/lookahead/x86/operations.h"

struct product {
	__u64 low;
	__u64 high;
	__u64 overflow; /* 1 if the low half alone is not the product */
};

INLINE struct product multiply(__u64 a, __u64 b, __u64 size, bool is_signed)
{
	struct product product;
	__u64 extension = 0;

	if (is_signed) {
		a = sign_extend(a, size);
		b = sign_extend(b, size);
	}
	product.low = a * b;

	if (size < sizeof(__u64))
		product.high = product.low >> size * 8;
	else if (is_signed)
		product.high = high_word_of_product(a, b) - (a >> 63) * b - (b >> 63) * a;
	else
		product.high = high_word_of_product(a, b);

	if (is_signed)
		extension = 0 - sign_of(product.low, size);
	product.overflow = is_zero((product.high ^ extension) & size_mask(size)) ^ 1;
	return product;
}

/* The register slot that holds the upper half of a product or a dividend. */
INLINE __u32 upper_slot(const struct instruction *instruction)
{
	return instruction->size == 1 ? SLOT_AH : SLOT_RDX;
}

/* Runs mul, and both kinds of imul. */
GLOBAL int lookahead_multiply(struct machine *machine, const struct instruction *instruction)
{
	struct product product;
	struct value a, b;
	__u64 unknown;
	bool is_wide;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	a = first_of(machine, instruction);
	b = second_of(machine, instruction);
	unknown = a.unknown | b.unknown;
	is_wide = instruction->operation == OP_MULTIPLY_WIDE;
	product = multiply(a.bits, b.bits, instruction->size,
			   !is_wide || instruction->variant == VARIANT_SIGNED);

	set_result(machine, instruction, derived(product.low, unknown));
	if (is_wide)
		write_slot(machine, upper_slot(instruction), instruction->size,
			   derived(product.high, unknown));
	set_flags(machine, FLAGS_ALL, product.overflow * (FLAG_CARRY | FLAG_OVERFLOW),
		  flags_if(unknown) | FLAG_ZERO | FLAG_SIGN | FLAG_PARITY);
	return GO_ON;
}

/* Runs mulx. If both halves go to one register, the upper wins. */
INLINE void multiply_pair(struct machine *machine, const struct instruction *instruction,
			  struct value b)
{
	struct value a = read_slot(machine, SLOT_RDX, instruction->size);
	struct product product = multiply(a.bits, b.bits, instruction->size, false);
	__u64 unknown = a.unknown | b.unknown;

	write_slot(machine, instruction->first, instruction->size, derived(product.low, unknown));
	set_result(machine, instruction, derived(product.high, unknown));
}

INLINE void set_division(struct machine *machine, const struct instruction *instruction,
			 struct value quotient, struct value remainder)
{
	set_result(machine, instruction, quotient);
	write_slot(machine, upper_slot(instruction), instruction->size, remainder);
	set_flags(machine, FLAGS_ALL, 0, FLAGS_ALL);
}

/* Returns the dividend, which is unknown if it needs more than 64 bits. */
INLINE struct value dividend_of(const struct machine *machine,
				const struct instruction *instruction, __u64 is_signed)
{
	struct value low = first_of(machine, instruction), high;
	__u64 size = instruction->size, bits;

	if (size == 1)
		high = (struct value){ machine->slots[SLOT_RAX].bits >> 8 & 0xff,
				       machine->slots[SLOT_RAX].unknown & 2 };
	else
		high = read_slot(machine, SLOT_RDX, size);

	if (size == sizeof(__u64)) {
		if (high.bits != 0 - (low.bits >> 63 & is_signed))
			return unknown_value();
		return derived(low.bits, low.unknown | high.unknown);
	}
	bits = high.bits << size * 8 | low.bits;
	return derived(is_signed ? (__u64)sign_extend(bits, 2 * size) : bits,
		       low.unknown | high.unknown);
}

/* BPF divides only unsigned numbers, so this divides magnitudes. */
GLOBAL int lookahead_divide(struct machine *machine, const struct instruction *instruction)
{
	__u64 is_signed, dividend_sign, divisor_sign, quotient, limit;
	struct value dividend, divisor;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;

	is_signed = instruction->variant & VARIANT_SIGNED;
	dividend = dividend_of(machine, instruction, is_signed);
	divisor = second_of(machine, instruction);
	if (!(divisor.bits | divisor.unknown))
		return LOOKAHEAD_TRAP;
	if (dividend.unknown | divisor.unknown) {
		set_division(machine, instruction, unknown_value(), unknown_value());
		return GO_ON;
	}

	dividend_sign = dividend.bits >> 63 & is_signed;
	divisor_sign = sign_of(divisor.bits, instruction->size) & is_signed;
	dividend.bits = with_sign(dividend.bits, dividend_sign);
	divisor.bits = with_sign(divisor.bits, divisor_sign) & size_mask(instruction->size);
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a negated nonzero divisor is nonzero. */
	quotient = dividend.bits / divisor.bits;

	limit = (size_mask(instruction->size) >> is_signed) + (dividend_sign ^ divisor_sign);
	if (quotient > limit)
		return LOOKAHEAD_TRAP;
	set_division(machine, instruction, known(with_sign(quotient, dividend_sign ^ divisor_sign)),
		     known(with_sign(dividend.bits - quotient * divisor.bits, dividend_sign)));
	return GO_ON;
}

/* Runs cmpxchg. Only the register that changes is written, and so loses its upper half. */
INLINE void compare_exchange(struct machine *machine, const struct instruction *instruction,
			     struct value present, struct value wanted)
{
	struct value expected = read_slot(machine, SLOT_RAX, instruction->size);
	__u64 size = instruction->size;

	if (subtract(machine, expected, present, known(0), size, FLAGS_ALL).unknown) {
		size = size == 4 ? 8 : size;
		write_slot(machine, SLOT_RAX, size, unknown_value());
		write_slot(machine, instruction->destination, size, unknown_value());
	} else if (expected.bits == present.bits) {
		set_result(machine, instruction, wanted);
	} else {
		write_slot(machine, SLOT_RAX, size, present);
	}
}

INLINE struct value evaluate(struct machine *machine, const struct instruction *instruction,
			     struct value a, struct value b)
{
	const __u32 all_but_carry = FLAGS_ALL & ~FLAG_CARRY;
	__u64 size = instruction->size;

	switch (instruction->operation) {
	case OP_ADD_CARRY:
		return add(machine, a, b, carry_flag(machine), size, FLAGS_ALL);
	case OP_SUBTRACT_BORROW:
		return subtract(machine, a, b, carry_flag(machine), size, FLAGS_ALL);
	case OP_INCREMENT:
		return add(machine, a, known(1), known(0), size, all_but_carry);
	case OP_DECREMENT:
		return subtract(machine, a, known(1), known(0), size, all_but_carry);
	case OP_NEGATE:
		return subtract(machine, known(0), a, known(0), size, FLAGS_ALL);
	case OP_SPREAD_SIGN:
		return derived(0 - sign_of(a.bits, size), a.unknown);
	case OP_EXCHANGE_ADD:
		write_slot(machine, instruction->second, size, a);
		return add(machine, a, b, known(0), size, FLAGS_ALL);
	default:
		write_slot(machine, instruction->second, size, a);
		return b;
	}
}

GLOBAL int lookahead_arithmetic(struct machine *machine, const struct instruction *instruction)
{
	struct value a, b;

	if (!machine || !instruction)
		return LOOKAHEAD_INTERNAL;
	if (instruction->operation == OP_MULTIPLY || instruction->operation == OP_MULTIPLY_WIDE)
		return lookahead_multiply(machine, instruction);
	if (instruction->operation == OP_DIVIDE)
		return lookahead_divide(machine, instruction);

	a = first_of(machine, instruction);
	b = second_of(machine, instruction);
	if (instruction->operation == OP_MULTIPLY_PAIR)
		multiply_pair(machine, instruction, b);
	else if (instruction->operation == OP_COMPARE_EXCHANGE)
		compare_exchange(machine, instruction, a, b);
	else
		set_result(machine, instruction, evaluate(machine, instruction, a, b));
	return GO_ON;
}
