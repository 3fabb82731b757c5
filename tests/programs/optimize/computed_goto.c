/* SPDX-License-Identifier: BSD-2-Clause */
/* Usage: PROGRAM STEPS. An interpreter whose table of labels needs relocations when it is a PIE. */
#include <stdio.h>
#include <stdlib.h>

#define NEXT()                                                                                     \
	do {                                                                                       \
		state = state * 6364136223846793005UL + 1442695040888963407UL;                     \
		if (!steps--)                                                                      \
			return value;                                                              \
		goto *labels[state >> 63];                                                         \
	} while (0)

__attribute__((noinline)) static unsigned long interpret(unsigned long steps)
{
	static const void *const labels[] = { &&add, &&mix };
	unsigned long state = 1, value = 0;

	NEXT();
add:
	value++;
	NEXT();
mix:
	value ^= state;
	NEXT();
}

int main(int argc, char **argv)
{
	printf("%lu\n", interpret(argc > 1 ? strtoul(argv[1], NULL, 10) : 0));
	return 0;
}
