/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * coin random|alternate MILLISECONDS: a loop whose branch is taken half of the time either way, so
 * that only how well it can be predicted differs.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define TOSSES (1 << 20)

static unsigned char tosses[TOSSES];
static volatile unsigned long sink;

static __attribute__((noinline)) void count_heads(void)
{
	for (int i = 0; i < TOSSES; i++)
		if (tosses[i]) /* the subject */
			sink++;
}

int main(int argc, char **argv)
{
	unsigned long state = 1;
	int alternate;

	if (argc != 3)
		return EXIT_FAILURE;

	alternate = strcmp(argv[1], "alternate") == 0;
	for (int i = 0; i < TOSSES; i++) {
		state = state * 6364136223846793005UL + 1442695040888963407UL;
		tosses[i] = alternate ? i % 2 : state >> 63;
	}
	while (clock() / (CLOCKS_PER_SEC / 1000) < atol(argv[2]))
		count_heads();
	return EXIT_SUCCESS;
}
