/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Arithmetic on words. A size is in bytes, from 1 to 8 unless it says otherwise. */
#pragma once

#include "bpf/lookahead/host.h"

#define EVERY_BYTE 0x0101010101010101ULL

/* How far a value of `size` bytes must be shifted left to put its sign in bit 63. */
INLINE __u64 headroom(__u64 size)
{
	return (0 - size * 8) & 63;
}

INLINE __u64 size_mask(__u64 size)
{
	return ~0ULL >> headroom(size);
}

/* A word with its lowest 1 to 64 bits set. */
INLINE __u64 low_bits(__u64 count)
{
	return ~0ULL >> ((0 - count) & 63);
}

INLINE __s64 sign_extend(__u64 bits, __u64 size)
{
	return (__s64)(bits << headroom(size)) >> headroom(size);
}

INLINE __u64 sign_of(__u64 bits, __u64 size)
{
	return bits << headroom(size) >> 63;
}

/* Returns 1 if `bits` is 0. It avoids a comparison, which in BPF is a hard-to-predict branch. */
INLINE __u64 is_zero(__u64 bits)
{
	__u64 below = bits - 1;

	pin(below);
	return (below & ~bits) >> 63;
}

/* Takes the bits under the mask from `chosen`, and the others from `rest`. */
INLINE __u64 blend(__u64 mask, __u64 chosen, __u64 rest)
{
	return rest ^ ((rest ^ chosen) & mask);
}

/* Negates `bits` if `sign` is 1. */
INLINE __u64 with_sign(__u64 bits, __u64 sign)
{
	return (bits ^ (0 - sign)) + sign;
}

/* Bit n of the result says that bit n of the addition carried out. */
INLINE __u64 carries_of(__u64 a, __u64 b, __u64 sum)
{
	return (a & b) | ((a | b) & ~sum);
}

INLINE __u64 high_word_of_product(__u64 a, __u64 b)
{
	__u64 a_low = (__u32)a, b_low = (__u32)b, middle;

	middle = (a >> 32) * b_low + (a_low * b_low >> 32);
	/* Clang knows this idiom, and would call a 128-bit routine that BPF does not have. */
	pin(middle);
	return (a >> 32) * (b >> 32) + (middle >> 32) + ((a_low * (b >> 32) + (__u32)middle) >> 32);
}

INLINE __u64 count_ones(__u64 bits)
{
	bits -= (bits >> 1) & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
	return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * EVERY_BYTE >> 56;
}

/* The position of the highest set bit, plus one. */
INLINE __u64 bit_length(__u64 bits)
{
	for (__u32 distance = 1; distance < 64; distance *= 2)
		bits |= bits >> distance;
	return count_ones(bits);
}

/* One bit for each byte of the word that is zero. */
INLINE __u64 zero_bytes(__u64 bits)
{
	const __u64 low = 0x7f * EVERY_BYTE;

	return ~(((bits & low) + low) | bits | low) * 0x0002040810204081 >> 56;
}

/* Expands each of the low eight bits to a byte: 0xff if the bit is set, and otherwise 0. */
INLINE __u64 bytes_from_bits(__u64 bits)
{
	__u64 spread = (bits & 0xff) * EVERY_BYTE & 0x8040201008040201;

	return ((spread + 0x7f * EVERY_BYTE) >> 7 & EVERY_BYTE) * 0xff;
}

/* Any function of two bits, applied to whole words: bit 2a + b of the table is f(a, b). */
INLINE __u64 apply_truth_table(__u64 table, __u64 a, __u64 b)
{
	return blend(a, blend(b, 0 - (table >> 3 & 1), 0 - (table >> 2 & 1)),
		     blend(b, 0 - (table >> 1 & 1), 0 - (table & 1)));
}

/* BPF has no memset to call, and `volatile` keeps clang from turning this loop into one. */
INLINE void fill_words(void *words, __u32 count, __u64 word)
{
#pragma GCC unroll 64
	for (__u32 i = 0; i < count; i++)
		((volatile unaligned_word *)words)[i] = word;
}
