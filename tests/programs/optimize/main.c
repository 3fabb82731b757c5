/* SPDX-License-Identifier: BSD-2-Clause */
/* Usage: PROGRAM MILLISECONDS, of CPU time; or PROGRAM 0, for one round. */
#include <stdlib.h>
#include <time.h>

#include "ratios.h"

#define TURNS_IN_A_ROUND 20000

int main(int argc, char **argv)
{
	long limit = argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;

	do {
		for (int i = 0; i < TURNS_IN_A_ROUND; i++)
			turn();
	} while (limit && clock() < limit);
	return 0;
}
