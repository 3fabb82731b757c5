/* SPDX-License-Identifier: BSD-2-Clause */
/* Branches whose ratios are known. Tests name its lines by their distance from a function's. */
#include "ratios.h"

#define APART __attribute__((noinline))
#define LEAF(name, amount)                                                                         \
	APART static void name(void)                                                               \
	{                                                                                          \
		sink += (amount);                                                                  \
	}

static volatile unsigned long sink;
static unsigned long state = 1;

LEAF(rare, 1)
LEAF(often, 2)
LEAF(quarter, 3)
LEAF(three_quarters, 4)
LEAF(low, 5)
LEAF(high, 6)
LEAF(never, 7)

static void (*volatile table[])(void) = { three_quarters, quarter, three_quarters, three_quarters };

static inline __attribute__((always_inline)) unsigned int percent(void)
{
	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return (state >> 32) * 100 >> 32;
}

APART static void pick(unsigned int limit)
{
	if (percent() < limit)
		low();
	else
		high();
	sink++;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	if (percent() < 30)
		rare();
	else
		often();
}

APART void turn(void)
{
	inlined();
	table[percent() % 4]();
	pick(10);
	pick(80);
	if (!state)
		never();
	sink++;
}
