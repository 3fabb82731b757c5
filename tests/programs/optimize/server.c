/* SPDX-License-Identifier: BSD-2-Clause */
/* Stands in for a service: its usual requests take the paths that a compiler guesses to be rare. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static unsigned long served[4];

APART static void serve(int kind)
{
	served[kind]++;
}

APART static int handle(const char *session, long balance, int method)
{
	if (session == NULL) {
		serve(0);
		if (balance < 0) {
			serve(1);
			if (method == 7) {
				serve(2);
				return -1;
			}
		}
	}
	served[3] += method;
	return 0;
}

int main(int argc, char **argv)
{
	unsigned long requests = argc > 1 ? strtoul(argv[1], NULL, 10) : 0, state = 1;
	long total = 0;

	for (unsigned long i = 0; i < requests; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		total += handle(argv[argc * (((state >> 60) + 15) / 16)],
				(long)(state >> 50 & 31) - 31, 7 + ((state >> 40 & 31) + 1) / 32);
	}
	printf("%ld %lu %lu %lu %lu\n", total, served[0], served[1], served[2], served[3]);
	return 0;
}
