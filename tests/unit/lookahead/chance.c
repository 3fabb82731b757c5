/* SPDX-License-Identifier: BSD-2-Clause */
#include "chance.h"

#include <stdlib.h>

static __u64 state;

__attribute__((constructor)) static void take_seed(void)
{
	const char *text = getenv("LOOKAHEAD_SEED");

	state = text ? strtoull(text, NULL, 0) : 1;
}

/* SplitMix64. The generators of libc are slow enough to double the time of the tests. */
__u64 chance_word(void)
{
	__u64 word = state += 0x9e3779b97f4a7c15;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

__u32 chance_below(__u32 limit)
{
	return (chance_word() >> 32) * limit >> 32;
}

bool chance_one_in(__u32 odds)
{
	return chance_below(odds) == 0;
}

__u64 chance_operand(void)
{
	__u64 nudge = (__u64)chance_below(3) - 1;

	switch (chance_below(8)) {
	case 0:
		return nudge;
	case 1:
		return chance_below(70);
	case 2:
		return (1ULL << ((8 << chance_below(4)) - 1)) + nudge;
	case 3:
		return (1ULL << chance_below(64)) + nudge;
	case 4:
		return (__s64)chance_word() >> chance_below(64);
	default:
		return chance_word();
	}
}

__u64 chance_float(size_t size)
{
	__u32 fraction_bits = size == sizeof(float) ? 23 : 52;
	__u64 top_exponent = size == sizeof(float) ? 0xff : 0x7ff, exponent = top_exponent / 2;
	__u64 fraction = chance_one_in(2) ? chance_operand() : chance_word() << chance_below(64);

	if (chance_one_in(4))
		fraction = chance_one_in(2) ? 0 : (__u64)chance_below(8) << (fraction_bits - 3);
	if (chance_one_in(8))
		exponent = (chance_below(5) - 2) & top_exponent;
	else if (chance_one_in(8))
		exponent = chance_below(top_exponent);
	else
		exponent += chance_one_in(2) ? chance_below(4) - 1ULL : chance_below(140) - 70ULL;
	return (__u64)chance_below(2) << (size * 8 - 1) | exponent << fraction_bits |
	       (fraction & ((1ULL << fraction_bits) - 1));
}

void chance_fill(__u64 *words, size_t count, bool repetitive)
{
	for (size_t i = 0; i < count; i++) {
		if (!repetitive)
			words[i] = chance_operand();
		else
			words[i] = chance_one_in(2) ? 0 : chance_word() & 0x8001000100800081;
	}
}
