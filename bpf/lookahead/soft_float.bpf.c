/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Each operation computes at least two bits more than the result has, and then one that is set if
 * any further bit would be. That sticky bit is all that rounding needs to know of the rest.
 */
#include "bpf/lookahead/soft_float.h"

#define SINGLE_FRACTION_BITS 23
#define SINGLE_BIAS 127
#define SINGLE_INFINITY 0x7f800000U

#define DOUBLE_SMALLEST_NORMAL (1ULL << DOUBLE_FRACTION_BITS)
#define DOUBLE_HALF 0x3fe0000000000000ULL
#define DOUBLE_NAN 0x7ff8000000000000ULL

/* Far below the exponent of any product, so that a zero is the smaller term of every sum. */
#define EXPONENT_OF_ZERO (-10000)

INLINE __u64 magnitude_of(__u64 a)
{
	return a & ~DOUBLE_SIGN;
}

INLINE bool is_finite(__u64 a)
{
	return magnitude_of(a) < DOUBLE_INFINITY;
}

INLINE __u64 sticky(__u64 rest)
{
	return is_zero(rest) ^ 1;
}

GLOBAL __u64 float_widen(__u64 bits, __u32 size)
{
	__u64 sign = sign_of(bits, size) << 63, magnitude = bits & size_mask(size) >> 1;

	if (!magnitude)
		return sign;
	if (size == sizeof(__u64)) {
		if (magnitude < DOUBLE_SMALLEST_NORMAL)
			return FLOAT_UNKNOWN;
		return magnitude > DOUBLE_INFINITY ? DOUBLE_NAN : bits;
	}

	if (!(magnitude >> SINGLE_FRACTION_BITS))
		return FLOAT_UNKNOWN;
	if (magnitude >= SINGLE_INFINITY)
		return magnitude > SINGLE_INFINITY ? DOUBLE_NAN : sign | DOUBLE_INFINITY;
	return sign | ((magnitude << (DOUBLE_FRACTION_BITS - SINGLE_FRACTION_BITS)) +
		       ((__u64)(DOUBLE_BIAS - SINGLE_BIAS) << DOUBLE_FRACTION_BITS));
}

GLOBAL __u64 float_round(__u64 sign, __s64 exponent, __u64 significand, __u32 format)
{
	bool single = format & FORMAT_SINGLE;
	__u64 fraction_bits = single ? SINGLE_FRACTION_BITS : DOUBLE_FRACTION_BITS;
	__u64 length = bit_length(significand), kept, rest, magnitude;

	sign <<= single ? 31 : 63;
	if (!significand)
		return sign;

	exponent += (__s64)length - 1 + (single ? SINGLE_BIAS : DOUBLE_BIAS);
	significand <<= (64 - length) & 63;
	kept = significand >> (63 - fraction_bits);
	rest = significand << (fraction_bits + 1);
	if (exponent <= 0 || (rest && !(format & FORMAT_NEAREST)))
		return FLOAT_UNKNOWN;

	/* A tie goes to the even number. The top bit of `kept`, or its carry, adds to the exponent.
	 */
	kept += rest >> 63 & (sticky(rest << 1) | kept);
	magnitude = ((__u64)(exponent - 1) << fraction_bits) + kept;
	return magnitude < (single ? SINGLE_INFINITY : DOUBLE_INFINITY) ? sign | magnitude
									: FLOAT_UNKNOWN;
}

/* A number of 128 bits. */
struct wide {
	__u64 high, low;
};

INLINE struct wide shift_sticky(struct wide number, __u64 count)
{
	if (count >= 64) {
		number = (struct wide){ 0, number.high | sticky(number.low) };
		count = count < 128 ? count - 64 : 63;
	}
	return (struct wide){ number.high >> count,
			      number.high << 1 << (63 - count) | number.low >> count |
				      sticky(number.low << 1 << (63 - count)) };
}

/* Negates the number if `sign` is 1. */
INLINE struct wide wide_with_sign(struct wide number, __u64 sign)
{
	return (struct wide){ (number.high ^ (0 - sign)) + (sign & is_zero(number.low)),
			      with_sign(number.low, sign) };
}

INLINE struct wide wide_add(struct wide a, struct wide b)
{
	__u64 low = a.low + b.low;

	return (struct wide){ a.high + b.high + (carries_of(a.low, b.low, low) >> 63), low };
}

INLINE __u64 round_wide(__u64 sign, __s64 exponent, struct wide number, __u32 format)
{
	__u64 length = bit_length(number.high);

	return float_round(sign, exponent + (__s64)length, shift_sticky(number, length).low,
			   format);
}

/* Both terms are put so that their top bit is bit 124 or 125, which leaves room for a signed sum.
 */
GLOBAL __u64 float_multiply_add(__u64 a, __u64 b, __u64 c, __u32 format)
{
	__u64 left = significand_of(a) << 10, right = significand_of(b) << 10;
	struct wide product = { high_word_of_product(left, right), left * right };
	struct wide addend = { significand_of(c) << 8, 0 }, sum;
	__s64 exponent = product.high ? exponent_of(a) + exponent_of(b) - 20 : EXPONENT_OF_ZERO;
	__s64 addend_exponent = addend.high ? exponent_of(c) - 72 : EXPONENT_OF_ZERO;
	__u64 sign = (a ^ b) >> 63, subtracts = sign ^ c >> 63, flips;

	if (!is_finite(a) || !is_finite(b) || !is_finite(c))
		return FLOAT_UNKNOWN;

	if (exponent < addend_exponent) {
		product = shift_sticky(product, addend_exponent - exponent);
		exponent = addend_exponent;
	} else {
		addend = shift_sticky(addend, exponent - addend_exponent);
	}
	sum = wide_add(product, wide_with_sign(addend, subtracts));

	/* Terms that cancel give -0 if the rounding is downward, and otherwise +0. */
	if (subtracts && !(sum.high | sum.low))
		return format & FORMAT_NEAREST ? 0 : FLOAT_UNKNOWN;

	flips = sum.high >> 63;
	return round_wide(sign ^ flips, exponent, wide_with_sign(sum, flips), format);
}

/* A remainder has 53 bits, so each step of the long division can bring down 11. */
#define QUOTIENT_STEPS 5
#define BITS_A_STEP 11

GLOBAL __u64 float_divide(__u64 a, __u64 b, __u32 format)
{
	__u64 rest = significand_of(a), divisor = significand_of(b), quotient = 0;

	if (!is_finite(a) || !is_finite(b) || !divisor)
		return FLOAT_UNKNOWN;

	for (__u32 i = 0; i < QUOTIENT_STEPS; i++) {
		rest <<= BITS_A_STEP;
		quotient = (quotient << BITS_A_STEP) + rest / divisor;
		rest %= divisor;
	}
	return float_round((a ^ b) >> 63,
			   exponent_of(a) - exponent_of(b) - (__s64)QUOTIENT_STEPS * BITS_A_STEP -
				   1,
			   quotient << 1 | sticky(rest), format);
}

#define ROOT_BITS 56

/* Finds one bit of the root for each two of the radicand, as the method for pen and paper does. */
GLOBAL __u64 float_root(__u64 a, __u32 format)
{
	__u64 shift = 10 + (exponent_of(a) & 1), radicand = significand_of(a) << shift;
	__u64 root = 0, rest = 0;

	if (!is_finite(a) || a > DOUBLE_SIGN)
		return FLOAT_UNKNOWN;

#pragma GCC unroll 1
	for (__u32 i = 0; i < ROOT_BITS; i++) {
		__u64 trial = root << 2 | 1, fits;

		rest = rest << 2 | radicand >> 62;
		radicand <<= 2;
		fits = (trial - rest - 1) >> 63;
		pin(fits);
		rest -= trial & (0 - fits);
		root = root << 1 | fits;
	}
	return float_round(a >> 63, ((exponent_of(a) - (__s64)shift + 64) >> 1) - ROOT_BITS - 1,
			   root << 1 | sticky(rest), format);
}

GLOBAL __u64 float_to_whole(__u64 a, __u32 direction)
{
	bool outward = direction == (a >> 63 ? DOWNWARD : UPWARD);
	__u64 fraction, fraction_bits = -exponent_of(a);

	if (!is_finite(a))
		return FLOAT_UNKNOWN;
	if (exponent_of(a) >= 0 || !magnitude_of(a))
		return a;

	if (magnitude_of(a) < DOUBLE_ONE) {
		if (direction == ANY_DIRECTION)
			return FLOAT_UNKNOWN;
		outward |= direction == TO_NEAREST && magnitude_of(a) > DOUBLE_HALF;
		return (a & DOUBLE_SIGN) | (outward ? DOUBLE_ONE : 0);
	}

	fraction = low_bits(fraction_bits);
	if (direction == ANY_DIRECTION && a & fraction)
		return FLOAT_UNKNOWN;
	if (direction == TO_NEAREST)
		a += (fraction >> 1) + (significand_of(a) >> fraction_bits & 1);
	return (outward ? a + fraction : a) & ~fraction;
}

GLOBAL int float_compare(__u64 a, __u64 b)
{
	__s64 left = with_sign(magnitude_of(a), a >> 63),
	      right = with_sign(magnitude_of(b), b >> 63);

	if (a == FLOAT_UNKNOWN || b == FLOAT_UNKNOWN)
		return ORDER_UNKNOWN;
	if (magnitude_of(a) > DOUBLE_INFINITY || magnitude_of(b) > DOUBLE_INFINITY)
		return ORDER_NONE;
	if (left == right)
		return ORDER_EQUAL;
	return left < right ? ORDER_LESS : ORDER_GREATER;
}
