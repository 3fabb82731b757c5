/* SPDX-License-Identifier: BSD-2-Clause */
/* excess processes|stacks: makes many of them at each line of input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILDREN 2000
#define CHILD_NANOSECONDS 400000
#define DEPTH 120

static volatile unsigned long sink;

static void make_processes(void)
{
	for (int i = 0; i < CHILDREN; i++) {
		struct timespec used = { 0 };

		if (fork() != 0) {
			wait(NULL);
			continue;
		}
		while (used.tv_nsec < CHILD_NANOSECONDS)
			clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
		_exit(EXIT_SUCCESS);
	}
}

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

int main(int argc, char **argv)
{
	while (argc == 2 && puts("waiting") >= 0 && fflush(stdout) == 0 && getchar() != EOF) {
		if (strcmp(argv[1], "processes") == 0)
			make_processes();
		else
			make_stacks();
	}
	return EXIT_SUCCESS;
}
