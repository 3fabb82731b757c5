/* SPDX-License-Identifier: BSD-2-Clause */
/* Workloads whose branches are known from their source: paths callers|ratio|phases MILLISECONDS */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TURNS 100000
#define PHASE_NANOSECONDS 500000
#define KEEP __attribute__((noinline))

static volatile unsigned long sink;

static KEEP void left(void)
{
	sink += 1;
}

static KEEP void right(void)
{
	sink += 2;
}

static KEEP void choose(int side)
{
	if (side)
		left();
	else
		right();
	sink++;
}

static KEEP void wants_left(void)
{
	choose(1);
	sink++;
}

static KEEP void wants_right(void)
{
	choose(0);
	sink++;
}

/* A turn takes a dozen branches, so every trace holds both callers. */
static KEEP void callers(void)
{
	for (int i = 0; i < TURNS; i++) {
		wants_left();
		wants_right();
	}
}

static KEEP void ratio(void)
{
	for (int i = 0; i < TURNS; i++)
		choose(i % 4);
}

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* One half of each millisecond goes left, and the other right. */
static KEEP void phases(void)
{
	for (int i = 0; i < TURNS / 100; i++) {
		int side = now(CLOCK_MONOTONIC) / PHASE_NANOSECONDS % 2 != 0;

		for (int turn = 0; turn < 1000; turn++)
			choose(side);
	}
}

int main(int argc, char **argv)
{
	void (*work)(void) = phases;

	if (argc != 3)
		return EXIT_FAILURE;
	if (strcmp(argv[1], "callers") == 0)
		work = callers;
	if (strcmp(argv[1], "ratio") == 0)
		work = ratio;

	while (now(CLOCK_THREAD_CPUTIME_ID) / 1000000 < strtol(argv[2], NULL, 10))
		work();
	return EXIT_SUCCESS;
}
