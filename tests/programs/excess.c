/* SPDX-License-Identifier: BSD-2-Clause */
/* excess: makes many stacks at each line of input. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define DEPTH 120

static volatile unsigned long sink;

/* NOLINTNEXTLINE(misc-no-recursion): each level picks one of two return addresses */
static void descend(int depth)
{
	if (depth == 0) {
		for (int i = 0; i < 5000; i++)
			sink++;
	} else if (random() & 1) {
		descend(depth - 1);
		sink++;
	} else {
		descend(depth - 1);
		sink--;
	}
}

static void make_stacks(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		for (int i = 0; i < 100; i++)
			descend(DEPTH);
}

int main(void)
{
	while (puts("waiting") >= 0 && fflush(stdout) == 0 && getchar() != EOF)
		make_stacks();
	return EXIT_SUCCESS;
}
