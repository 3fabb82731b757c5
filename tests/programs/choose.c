/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A workload with one branch that is taken as often as its argument says, among some that do not
 * change: choose PERCENT MILLISECONDS. The macros make the builds that a diff has to match.
 */
#include <stdlib.h>
#include <time.h>

#define TURNS 20000

static volatile unsigned long sink;
static unsigned long state = 1;

static unsigned long draw(void)
{
	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return (state >> 33) % 100;
}

#ifdef MOVED
#line 500
void unused(void);
void unused(void)
{
	sink = 0;
}
#endif

#ifdef GROWN
#define GROWTH sink = sink * 3 + 1
#else
#define GROWTH
#endif

#ifdef EXPECTED
#define EXPECT(condition) __builtin_expect(condition, EXPECTED)
#else
#define EXPECT(condition) (condition)
#endif

static __attribute__((noinline)) void decide(unsigned long percent)
{
	for (int i = 0; i < TURNS; i++) {
		if (draw() < 30)
			sink += 3;
		GROWTH;
		if (EXPECT(draw() >= percent)) /* the subject: it jumps when this is false */
			sink += 5;
		sink++;
	}
}

static void count(void)
{
	for (int i = 0; i < TURNS; i++)
		sink++;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return EXIT_FAILURE;

	while (clock() / (CLOCKS_PER_SEC / 1000) < atol(argv[2])) {
		decide(atol(argv[1]));
		count();
	}
	return EXIT_SUCCESS;
}
