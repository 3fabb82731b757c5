/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Work whose branches have known odds. Tests find its lines by the words in their comments.
 * Usage: ratios MILLISECONDS
 */
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static volatile unsigned long sink;
static unsigned long state = 1;

static inline __attribute__((always_inline)) unsigned long percent(void)
{
	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return (state >> 32) * 100 >> 32;
}

static KEEP void decide(unsigned long odds)
{
	if (percent() < odds) /* decision */
		sink++;       /* consequence */
	sink = odds;
}

static KEEP void often(void)
{
	decide(90); /* likely call */
	sink = 0;
}

static KEEP void never(void)
{
	decide(0);
	sink = 1;
}

static KEEP void add(void)
{
	sink += 1;
}

static KEEP void subtract(void)
{
	sink -= 1;
}

static void (*volatile const operations[4])(void) = { add, add, add, subtract };

static KEEP void dispatch(void)
{
	operations[percent() % 4](); /* three to one */
	sink = 2;
}

static KEEP void nest(int rows, int columns)
{
	for (int row = 0; row < rows; row++)                     /* outer loop */
		for (int column = 0; column < columns; column++) /* inner loop */
			sink = column;
	if (rows > 100)
		abort(); /* unreached */
}

int main(int argc, char **argv)
{
	clock_t end = strtol(argc > 1 ? argv[1] : "1000", NULL, 10) * (CLOCKS_PER_SEC / 1000);
	volatile int rows = 3, columns = 7;

	while (clock() < end) {
		for (int i = 0; i < 20000; i++) {
			often();
			never();
			dispatch();
			nest(rows, columns);
		}
	}
	return 0;
}
