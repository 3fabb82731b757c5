/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * IEEE 754 arithmetic in integer instructions, since BPF has no others. Every operand is the bits
 * of a double. A result is rounded once, to the precision that `format` names.
 *
 * A result is FLOAT_UNKNOWN wherever it could depend on a control register or on the kind of CPU:
 * if an operand or the result is subnormal, infinite or NaN, and if it is inexact while the
 * rounding mode is not known. FLOAT_UNKNOWN is a NaN itself, so it passes through every operation.
 */
#pragma once

#include "bpf/lookahead/bits.h"

#define FLOAT_UNKNOWN (~0ULL)

#define DOUBLE_FRACTION_BITS 52
#define DOUBLE_BIAS 1023
#define DOUBLE_SIGN (1ULL << 63)
#define DOUBLE_ONE 0x3ff0000000000000ULL
#define DOUBLE_INFINITY 0x7ff0000000000000ULL

/* The bits of a `format`. */
enum {
	FORMAT_SINGLE = 1 << 0,  /* the result is a float, and not a double */
	FORMAT_NEAREST = 1 << 1, /* the rounding mode is known, and is to nearest */
};

/* Toward which whole number float_to_whole() goes. */
enum direction {
	TO_NEAREST,
	DOWNWARD,
	UPWARD,
	TOWARD_ZERO,
	ANY_DIRECTION,
};

/* How two numbers compare. Each is a bit, so that a set of them can stand for a predicate. */
enum float_order {
	ORDER_UNKNOWN = 0,
	ORDER_LESS = 1 << 0,
	ORDER_EQUAL = 1 << 1,
	ORDER_GREATER = 1 << 2,
	ORDER_NONE = 1 << 3, /* one is a NaN */
};

/* Makes an operand of a float or a double. Infinities and NaNs stay what they are. */
__u64 float_widen(__u64 bits, __u32 size);

/* Computes a * b + c. */
__u64 float_multiply_add(__u64 a, __u64 b, __u64 c, __u32 format);
__u64 float_divide(__u64 a, __u64 b, __u32 format);
__u64 float_root(__u64 a, __u32 format);

/* Rounds `significand` times 2 to the `exponent`. `sign` is 1 for a negative number. */
__u64 float_round(__u64 sign, __s64 exponent, __u64 significand, __u32 format);

/* Gives a double that is a whole number. */
__u64 float_to_whole(__u64 a, __u32 direction);

/* Gives an enum float_order. */
int float_compare(__u64 a, __u64 b);

INLINE __u64 float_add(__u64 a, __u64 b, __u32 format)
{
	return float_multiply_add(a, DOUBLE_ONE, b, format);
}

/* Adding a zero of the product's own sign changes no product, in any rounding mode. */
INLINE __u64 float_multiply(__u64 a, __u64 b, __u32 format)
{
	return float_multiply_add(a, b, (a ^ b) & DOUBLE_SIGN, format);
}

INLINE __u64 float_convert(__u64 a, __u32 format)
{
	return float_multiply(a, DOUBLE_ONE, format);
}

/* Flips the sign if `negates` is 1. */
INLINE __u64 float_negate_if(__u64 a, __u64 negates)
{
	return a == FLOAT_UNKNOWN ? a : a ^ negates << 63;
}

INLINE __u64 float_from_integer(__s64 number, __u32 format)
{
	__u64 sign = (__u64)number >> 63;

	return float_round(sign, 0, with_sign(number, sign), format);
}

/* A finite double is its significand, whose top bit is bit 52, times 2 to its exponent. */
INLINE __s64 exponent_of(__u64 a)
{
	return (__s64)(a << 1 >> (DOUBLE_FRACTION_BITS + 1)) - DOUBLE_BIAS - DOUBLE_FRACTION_BITS;
}

INLINE __u64 significand_of(__u64 a)
{
	return (a & low_bits(DOUBLE_FRACTION_BITS)) | (is_zero(a << 1) ^ 1) << DOUBLE_FRACTION_BITS;
}
