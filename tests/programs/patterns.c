/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * patterns MILLISECONDS NAME...: runs each named function for so much CPU time, or for ever if that
 * is 0, and prints the best time of one of its iterations in nanoseconds. Each function is a loop
 * over bytes, with branches on them whose predictability follows from how the bytes are made. It is
 * for x86-64.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SIZE (1 << 20)
#define CHUNK (1 << 15)
#define PERIOD_64 0x9c5ad1e37b2604f8

/* The label NAME_branch, and any other in the body, names a branch for the tests. */
#define LOOP(name, body)                                                                           \
	__attribute__((noinline)) static void name(const uint8_t *at, const uint8_t *end)          \
	{                                                                                          \
		__asm__ volatile(".p2align 6\n1: movzbl (%0), %%eax\n" body                        \
				 "\n2: inc %0; cmp %1, %0; jb 1b"                                  \
				 : "+r"(at)                                                        \
				 : "r"(end)                                                        \
				 : "rax", "rdx", "xmm0", "cc", "memory");                          \
	}

#define SKIP(label) "test %%eax, %%eax\n" #label ": jz 3f; nop\n3:"
#define ONE_BRANCH(name) LOOP(name, SKIP(name##_branch))

ONE_BRANCH(sorted)
ONE_BRANCH(period_4)
ONE_BRANCH(period_64)
ONE_BRANCH(one_in_ten)
ONE_BRANCH(one_in_four)
ONE_BRANCH(coin)
LOOP(correlated, SKIP(correlated_branch) SKIP(echo_branch))
LOOP(four_targets, "lea 3f(%%rip), %%rdx; lea (%%rdx, %%rax, 2), %%rdx\n"
		   "four_targets_branch: jmp *%%rdx\n3: jmp 2f; jmp 2f; jmp 2f; jmp 2f")
LOOP(four_trips, "3: dec %%eax\nfour_trips_branch: jns 3b")

/* Look-ahead does not know the vector register that the bytes are compared with. */
LOOP(undecidable, "cvtsi2sd %%eax, %%xmm0; ucomisd %%xmm1, %%xmm0\n"
		  "undecidable_branch: ja 2f; nop")

static uint8_t byte_at(const char *name, size_t index)
{
	if (!strcmp(name, "sorted"))
		return index >= SIZE / 2;
	if (!strcmp(name, "period_4"))
		return index % 4 == 0;
	if (!strcmp(name, "period_64"))
		return PERIOD_64 >> index % 64 & 1;
	if (!strcmp(name, "one_in_ten"))
		return random() % 10 == 0;
	if (!strcmp(name, "one_in_four"))
		return random() % 4 == 0;
	return random() % (strncmp(name, "four_", strlen("four_")) ? 2 : 4);
}

#define PATTERN(name)                                                                              \
	{                                                                                          \
#name, name                                                                        \
	}

static struct pattern {
	const char *name;
	void (*run)(const uint8_t *at, const uint8_t *end);
	uint8_t *bytes;
	size_t next;
	double spent, best;
} patterns[] = {
	PATTERN(sorted),      PATTERN(period_4),    PATTERN(period_64),  PATTERN(one_in_ten),
	PATTERN(one_in_four), PATTERN(coin),        PATTERN(correlated), PATTERN(four_targets),
	PATTERN(four_trips),  PATTERN(undecidable),
};

#define PATTERNS_END (patterns + sizeof(patterns) / sizeof(*patterns))

static double cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void run_chunk(struct pattern *pattern)
{
	const uint8_t *chunk = pattern->bytes + pattern->next;
	double start = cpu_time(), took;

	pattern->run(chunk, chunk + CHUNK);
	took = cpu_time() - start;
	pattern->next = (pattern->next + CHUNK) % SIZE;
	pattern->spent += took;
	if (!pattern->best || took < pattern->best)
		pattern->best = took;
}

static void prepare(const char *name)
{
	for (struct pattern *pattern = patterns; pattern < PATTERNS_END; pattern++) {
		if (strcmp(pattern->name, name) != 0)
			continue;
		pattern->bytes = malloc(SIZE);
		for (size_t i = 0; pattern->bytes && i < SIZE; i++)
			pattern->bytes[i] = byte_at(name, i);
	}
}

static struct pattern *least_run(void)
{
	struct pattern *least = NULL;

	for (struct pattern *pattern = patterns; pattern < PATTERNS_END; pattern++)
		if (pattern->bytes && (!least || pattern->spent < least->spent))
			least = pattern;
	return least;
}

int main(int argc, char **argv)
{
	double limit = argc > 1 ? strtod(argv[1], NULL) * 1e6 : 0;
	struct pattern *next;

	for (int i = 2; i < argc; i++)
		prepare(argv[i]);
	while ((next = least_run()) && (!limit || next->spent < limit))
		run_chunk(next);
	for (struct pattern *pattern = patterns; pattern < PATTERNS_END; pattern++)
		if (pattern->bytes)
			printf("%s %.3f\n", pattern->name, pattern->best / CHUNK);
	return 0;
}
