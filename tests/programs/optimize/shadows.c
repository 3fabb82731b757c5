/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Loops that look-ahead's traces cannot get around, each run for the same CPU time. A mark is an
 * instruction that can be found in any rewritten binary. Each HOT one runs in at least a fifth of
 * its loop's turns, and no COLD one ever runs.
 */
#include <emmintrin.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))
#define MARK(value) __asm__ volatile("mov $" #value ", %%r11d" ::: "r11")
#define HOT(number) MARK(0x407000 + (number))
#define COLD() MARK(0xc01d)
#define WORK(times) __asm__ volatile(".rept " #times "\nimul %%r10, %%r10\n.endr" ::: "r10")
#define TURNS 4096
#define CPU_TIME (CLOCKS_PER_SEC / 8)

static float data[TURNS + 3];
static volatile int never;

NOINLINE void packed(float limit)
{
	for (int i = 0; i < TURNS; i++) {
		__m128 values = _mm_loadu_ps(&data[i]);

		if (_mm_movemask_ps(_mm_cmplt_ps(values * values, _mm_set1_ps(limit))) & 1) {
			HOT(1);
			WORK(8);
		} else {
			HOT(2);
			WORK(9);
		}
		if (never) {
			COLD();
			WORK(30);
		}
	}
}

/* Even the jump back is undecided. */
NOINLINE void x87(long double value)
{
	do {
		HOT(3);
		value *= 0.99L;
	} while (value > 1e-30L);
}

NOINLINE void system_calls(void)
{
	for (int i = 0; i < TURNS / 16; i++) {
		long result = SYS_getppid;

		__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
		if (data[i] < 0.5F) {
			HOT(4);
			WORK(40);
		}
		HOT(5);
	}
}

/* A trace is limited to 4,096 instructions. */
NOINLINE void long_block(void)
{
	for (int i = 0; i < 64; i++) {
		HOT(6);
		WORK(9000);
		HOT(7);
	}
}

NOINLINE void callee(int i)
{
	if (i & 1)
		HOT(8);
	HOT(9);
}

#define CASE(number, mark)                                                                         \
	case number:                                                                               \
		HOT(mark);                                                                         \
		WORK(mark);                                                                        \
		break

/* Neither the table's target is known, nor whether the call is made. */
NOINLINE void table(long double scale)
{
	for (int i = 0; i < TURNS; i++) {
		switch ((int)(data[i] * scale)) {
			CASE(0, 10);
			CASE(1, 11);
			CASE(2, 12);
			CASE(3, 13);
			CASE(4, 14);
		default:
			COLD();
		}
		if (data[i + 1] * scale > 2)
			callee(i);
	}
}

#define REPEAT(call)                                                                               \
	for (clock_t end = clock() + CPU_TIME; clock() < end;)                                     \
	call

int main(void)
{
	for (int i = 0; i < TURNS + 3; i++)
		data[i] = (float)drand48() * 0.999F;
	REPEAT(packed(0.25F + never));
	REPEAT(x87(1 + never));
	REPEAT(system_calls());
	REPEAT(long_block());
	REPEAT(table(5 + never));
}
