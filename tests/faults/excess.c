/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes more of something than the daemon has room for, after a line of input: excess WHAT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHILDREN 1500
#define CHILD_NANOSECONDS 250000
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

int main(int argc, char **argv)
{
	puts("waiting");
	fflush(stdout);
	if (argc != 2 || getchar() == EOF)
		return EXIT_FAILURE;

	if (strcmp(argv[1], "processes") == 0)
		make_processes();
	while (strcmp(argv[1], "stacks") == 0)
		descend(DEPTH);
	return EXIT_SUCCESS;
}
