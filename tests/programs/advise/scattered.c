/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * scattered MILLISECONDS: calls functions that check for errors which never come, and prints how
 * many nanoseconds a round took. With -DEXPECTED=1 the compiler is told to expect the errors, so it
 * puts their handling in the way, and every check becomes a taken branch. With -DEXPECTED=0 it is
 * told the truth. -DMANY makes 256 such functions in place of 4, which outgrow the CPU's caches.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef EXPECTED
#define EXPECTED 1
#endif

#define CHECK(bit)                                                                                 \
	if (__builtin_expect(errors >> (bit)&1, EXPECTED))                                         \
		__asm__ volatile(".rept 100\nnop\n.endr");                                         \
	value += (bit) + 1;                                                                        \
	__asm__ volatile("" : "+r"(value))

#define DEFINE(name)                                                                               \
	__attribute__((noipa)) static uint64_t step_##name(uint64_t value, uint32_t errors)        \
	{                                                                                          \
		CHECK(0);                                                                          \
		CHECK(1);                                                                          \
		CHECK(2);                                                                          \
		CHECK(3);                                                                          \
		CHECK(4);                                                                          \
		CHECK(5);                                                                          \
		CHECK(6);                                                                          \
		CHECK(7);                                                                          \
		CHECK(8);                                                                          \
		CHECK(9);                                                                          \
		CHECK(10);                                                                         \
		CHECK(11);                                                                         \
		CHECK(12);                                                                         \
		CHECK(13);                                                                         \
		CHECK(14);                                                                         \
		return value;                                                                      \
	}
#define CALL(name) sum += step_##name(i, errors);

#define EACH_4(X, name) X(name##0) X(name##1) X(name##2) X(name##3)
#define EACH_16(X, name) EACH_4(X, name##0) EACH_4(X, name##1) EACH_4(X, name##2) EACH_4(X, name##3)
#define EACH_64(X, name)                                                                           \
	EACH_16(X, name##0) EACH_16(X, name##1) EACH_16(X, name##2) EACH_16(X, name##3)
#ifdef MANY
#define EACH(X) EACH_64(X, 0) EACH_64(X, 1) EACH_64(X, 2) EACH_64(X, 3)
#define BATCH 200
#else
#define EACH(X) EACH_4(X, 0)
#define BATCH 50000
#endif

EACH(DEFINE)

int main(int argc, char **argv)
{
	clock_t limit = (argc > 1 ? atol(argv[1]) : 1) * (CLOCKS_PER_SEC / 1000);
	uint32_t errors = argc > 2;
	uint64_t sum = 0, rounds = 0;

	do {
		for (uint64_t i = 0; i < BATCH; i++) {
			EACH(CALL)
		}
		rounds += BATCH;
	} while (clock() < limit);
	printf("scattered %.3f\n", (double)clock() / CLOCKS_PER_SEC * 1e9 / (double)rounds);
	return !sum;
}
