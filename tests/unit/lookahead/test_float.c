/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The floating point of soft_float.h against the CPU's, bit for bit, in every rounding mode. The
 * argument is the number of cases for each operation.
 */
#include <fenv.h>
#include <math.h>
#include <stdlib.h>

#include "bpf/lookahead/soft_float.h"
#include "chance.h"
#include "native.h"

enum operation {
	ADD,
	MULTIPLY,
	DIVIDE,
	ROOT,
	MULTIPLY_ADD,
	FROM_INTEGER,
	WHOLE,
	OPERATIONS
};

static const int modes[] = { [TO_NEAREST] = FE_TONEAREST,
			     [DOWNWARD] = FE_DOWNWARD,
			     [UPWARD] = FE_UPWARD,
			     [TOWARD_ZERO] = FE_TOWARDZERO };

/* Being volatile keeps the compiler from moving arithmetic across a change of the mode. */
static volatile union number {
	__u64 bits;
	__s64 integer;
	float single;
	double wide;
} a, b, c, result;

static unsigned long cases;

#define DEFINE_REFERENCE(name, type, member, suffix)                                               \
	static type name(enum operation operation)                                                 \
	{                                                                                          \
		switch (operation) {                                                               \
		case ADD:                                                                          \
			return a.member + b.member;                                                \
		case MULTIPLY:                                                                     \
			return a.member * b.member;                                                \
		case DIVIDE:                                                                       \
			return a.member / b.member;                                                \
		case ROOT:                                                                         \
			return sqrt##suffix(a.member);                                             \
		case MULTIPLY_ADD:                                                                 \
			return fma##suffix(a.member, b.member, c.member);                          \
		case FROM_INTEGER:                                                                 \
			return (type)a.integer;                                                    \
		default:                                                                           \
			return nearbyint##suffix(a.member);                                        \
		}                                                                                  \
	}

DEFINE_REFERENCE(single_reference, float, single, f)
DEFINE_REFERENCE(double_reference, double, wide, )

static __u64 reference(enum operation operation, size_t size, enum direction direction)
{
	fesetround(modes[direction]);
	result.bits = 0;
	if (size == sizeof(float))
		result.single = single_reference(operation);
	else
		result.wide = double_reference(operation);
	fesetround(FE_TONEAREST);
	return result.bits;
}

static __u64 ours(enum operation operation, size_t size, enum direction direction)
{
	__u32 format = (size == sizeof(float)) * FORMAT_SINGLE |
		       (direction == TO_NEAREST) * FORMAT_NEAREST;
	__u64 x = float_widen(a.bits, size), y = float_widen(b.bits, size);

	switch (operation) {
	case ADD:
		return float_add(x, y, format);
	case MULTIPLY:
		return float_multiply(x, y, format);
	case DIVIDE:
		return float_divide(x, y, format);
	case ROOT:
		return float_root(x, format);
	case MULTIPLY_ADD:
		return float_multiply_add(x, y, float_widen(c.bits, size), format);
	case FROM_INTEGER:
		return float_from_integer(a.integer, format);
	default:
		return float_convert(float_to_whole(x, direction), format);
	}
}

/* Half of the sums nearly cancel, which is where the last bits of their terms matter. */
static void draw(enum operation operation, size_t size)
{
	__u64 sign = 1ULL << (size * 8 - 1), nudge = (__u64)chance_below(5) - 2;

	a.bits = operation == FROM_INTEGER ? chance_operand() : chance_float(size);
	b.bits = chance_float(size);
	c.bits = chance_float(size);
	if (operation == ADD && chance_one_in(2))
		b.bits = ((a.bits ^ sign) + nudge) & size_mask(size);
	if (operation == MULTIPLY_ADD && chance_one_in(2))
		c.bits = ((reference(MULTIPLY, size, TO_NEAREST) ^ sign) + nudge) & size_mask(size);
}

static int class_of(__u64 bits, size_t size)
{
	union number number = { bits };

	return size == sizeof(float) ? fpclassify(number.single) : fpclassify(number.wide);
}

/* Whether all is so far from the extremes that the result must be known. */
static bool is_ordinary(__u64 real, size_t size)
{
	__u64 smallest = size == sizeof(float) ? 1 << 23 : 1ULL << DOUBLE_FRACTION_BITS;

	return class_of(a.bits, size) == FP_NORMAL && class_of(b.bits, size) == FP_NORMAL &&
	       class_of(c.bits, size) == FP_NORMAL && class_of(real, size) == FP_NORMAL &&
	       (real & size_mask(size) >> 1) != smallest;
}

static void check(enum operation operation, size_t size, enum direction direction)
{
	__u64 real = reference(operation, size, direction), got = ours(operation, size, direction);
	bool may_be_unknown =
		!is_ordinary(real, size) || (direction != TO_NEAREST && operation != WHOLE);

	if (got != real && (got != FLOAT_UNKNOWN || !may_be_unknown))
		fail_msg("operation %d, mode %d of %#llx, %#llx, %#llx: %#llx, and not %#llx",
			 operation, direction, a.bits, b.bits, c.bits, got, real);
}

static void known_results_are_the_cpus_and_ordinary_ones_are_known(void **state)
{
	(void)state;
	for (enum operation operation = 0; operation < OPERATIONS; operation++) {
		for (unsigned long i = 0; i < cases; i++) {
			size_t size = i % 2 ? sizeof(float) : sizeof(double);

			draw(operation, size);
			check(operation, size, TO_NEAREST);
			check(operation, size, 1 + chance_below(3));
		}
	}
}

static void comparisons_are_the_cpus_unless_a_number_is_subnormal(void **state)
{
	(void)state;
	for (unsigned long i = 0; i < cases; i++) {
		int real;

		draw(ADD, sizeof(double));
		b.bits ^= chance_word() & DOUBLE_SIGN;
		real = (a.wide < b.wide) * ORDER_LESS | (a.wide == b.wide) * ORDER_EQUAL |
		       (a.wide > b.wide) * ORDER_GREATER |
		       !!isunordered(a.wide, b.wide) * ORDER_NONE;
		if (fpclassify(a.wide) == FP_SUBNORMAL || fpclassify(b.wide) == FP_SUBNORMAL)
			real = ORDER_UNKNOWN;
		assert_int_equal(float_compare(float_widen(a.bits, 8), float_widen(b.bits, 8)),
				 real);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_results_are_the_cpus_and_ordinary_ones_are_known),
		cmocka_unit_test(comparisons_are_the_cpus_unless_a_number_is_subnormal),
	};

	cases = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
