/* SPDX-License-Identifier: BSD-2-Clause */
/* What the units of one program share. It has all that makes their debug information overlap. */
#pragma once

#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

#ifdef __cplusplus
extern "C" {
#endif
extern volatile unsigned long sink;
unsigned long in_one_piece(unsigned long count);
unsigned long far_twin(unsigned long count);
unsigned long twin_of_far(unsigned long count);
unsigned long merged_later(unsigned long count);
unsigned long merged(unsigned long count);
unsigned long second_name(unsigned long count);
#ifdef __cplusplus
}
#endif

INLINED unsigned long mix(unsigned long value)
{
	if (__builtin_expect(value & 4, 0))
		value = value * 31 + sink;
	else
		sink = value;
	return value ^ (value >> 7);
}

INLINED unsigned long mix_often(unsigned long count, unsigned long value)
{
	for (unsigned long i = 0; i < count; i++)
		value = mix(value + i);
	return value;
}

#ifdef __cplusplus
/* Each unit has a copy of these, and the linker keeps one. A constructor has two symbols. */
KEPT inline unsigned long in_every_unit(unsigned long count)
{
	return mix_often(count, 3) + mix(sink);
}

struct Counter {
	unsigned long value;

	KEPT explicit Counter(unsigned long count) : value(mix_often(count, 5))
	{
	}
};

unsigned long run_twins(unsigned long count);
#endif
