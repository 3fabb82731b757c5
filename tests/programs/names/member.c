/* SPDX-License-Identifier: BSD-2-Clause */
/* A library that needs no loader: its code runs wherever it is mapped. */
static inline __attribute__((always_inline)) void inlined_loop(long turns)
{
	for (volatile long turn = 0; turn < turns; turn++)
		continue;
}

__attribute__((noinline)) static void NAME(long turns)
{
	inlined_loop(turns);
}

void enter(long turns);

void enter(long turns)
{
	NAME(turns);
	__asm__ volatile("");
}
