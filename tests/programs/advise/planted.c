/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * planted NAME=MILLISECONDS...: runs each named loop for that much CPU time, and prints how many
 * nanoseconds one of its rounds took. Each planted problem has a twin, which looks alike and is
 * harmless. Where the twin does other work, a third loop does the same work with the problem
 * mended.
 *
 * The tests find a problem's line by the comment "planted: NAME". Build it with -O2.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "library.h"

/* Far more outcomes than any predictor can learn, in less memory than a second-level cache has. */
#define ITEMS (1 << 18)
#define FAR_WORDS (1 << 24)

#define APART __attribute__((noipa, aligned(64)))

typedef uint64_t operation(uint64_t value);

static uint8_t shuffled[ITEMS], periodic[ITEMS], rarely_set[ITEMS], often_set[ITEMS];
static uint32_t *far_words;

/* A branch on the data, alone in its loop. */

INLINED uint64_t sum_odd(const uint8_t *items)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ITEMS; i++) {
		if (items[i] & 1) { /* planted: branch rare_branch waiting_branch */
			sum += items[i];
			KEEP(sum);
		}
	}
	return sum;
}

APART static uint64_t branch(void)
{
	return sum_odd(shuffled);
}
APART static uint64_t branch_twin(void)
{
	return sum_odd(periodic);
}
APART static uint64_t rare_branch(void)
{
	return sum_odd(rarely_set);
}
APART static uint64_t rare_branch_twin(void)
{
	return sum_odd(often_set);
}

/* A branch with two sides, which a compiler lays out much like a loop within a loop. */

static volatile uint64_t last_odd;
static uint64_t evens[2];

INLINED uint64_t tally(const uint8_t *items)
{
	uint64_t odds = 0;

	for (size_t i = 0; i < ITEMS; i++) {
		if (items[i] & 1) { /* planted: two_sides */
			last_odd = items[i];
			odds += 3;
		} else {
			evens[items[i] >> 7]++;
		}
	}
	return odds + evens[0];
}

APART static uint64_t two_sides(void)
{
	return tally(shuffled);
}

APART static uint64_t two_sides_twin(void)
{
	return tally(periodic);
}

/* The same branch amid arithmetic that it depends on, and that takes most of the time. */

INLINED uint64_t mix_odd(const uint8_t *items)
{
	uint64_t sum = 0, mixed = 1;

	for (size_t i = 0; i < ITEMS; i++) {
		uint64_t nothing;

		mixed = multiply(mixed, 12);
		nothing = mixed == 0;
		if (items[i + nothing] & 1) { /* planted: busy_branch */
			sum += items[i];
			KEEP(sum);
		}
	}
	return sum + mixed;
}

APART static uint64_t busy_branch(void)
{
	return mix_odd(shuffled);
}
APART static uint64_t busy_branch_twin(void)
{
	return mix_odd(periodic);
}

/* The same branch in a function that mostly waits for memory, in another of its loops. */

INLINED uint64_t chase_then_sum(const uint8_t *items)
{
	static uint32_t at;

	for (size_t i = 0; i < ITEMS / 16; i++)
		at = far_words[at];
	return at + sum_odd(items);
}

APART static uint64_t waiting_branch(void)
{
	return chase_then_sum(shuffled);
}
APART static uint64_t waiting_branch_twin(void)
{
	return chase_then_sum(periodic);
}

/* The same branch before a load from memory, behind which the CPU hides most of its cost. */

INLINED uint64_t descend(const uint8_t *items)
{
	static uint32_t start;
	uint32_t at = start;

	for (size_t i = 0; i < ITEMS / 4; i++) {
		if (items[i] & 1) { /* planted: waiting_load */
			at = far_words[at];
			KEEP(at);
		}
	}
	return start = at;
}

APART static uint64_t waiting_load(void)
{
	return descend(shuffled);
}
APART static uint64_t waiting_load_twin(void)
{
	return descend(periodic);
}

/* A branch on a value from memory. Each misprediction keeps the next loads from starting early. */

INLINED uint64_t gather_odd(uint32_t mask)
{
	static uint32_t start;
	uint64_t sum = 0;

	for (uint32_t i = 0; i < ITEMS / 4; i++) {
		uint32_t word = far_words[++start * 2654435761U >> 8];

		KEEP(mask);
		if (word * word & mask) { /* planted: waiting_test */
			sum += word;
			KEEP(sum);
		}
	}
	return sum;
}

APART static uint64_t waiting_test(void)
{
	return gather_odd(1 << 23);
}

APART static uint64_t waiting_test_twin(void)
{
	return gather_odd(0);
}

/* An indirect call and an indirect jump, with four targets each. */

#define OPERATION(name, factor)                                                                    \
	APART static uint64_t name(uint64_t value)                                                 \
	{                                                                                          \
		return value * (factor) + 1;                                                       \
	}
OPERATION(times_3, 3)
OPERATION(times_5, 5)
OPERATION(times_7, 7)
OPERATION(times_9, 9)

static operation *operations[] = { times_3, times_5, times_7, times_9 };

INLINED uint64_t apply_each(const uint8_t *items)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ITEMS; i++)
		sum += operations[items[i] % 4](i); /* planted: target */
	return sum;
}

APART static uint64_t target(void)
{
	return apply_each(shuffled);
}
APART static uint64_t target_twin(void)
{
	return apply_each(periodic);
}

INLINED uint64_t interpret(const uint8_t *items)
{
	uint64_t value = 1;

	for (size_t i = 0; i < ITEMS; i++) {
		/* clang-format off */
		switch (items[i] % 8) { /* planted: dispatch */
		case 0: value += i; break;
		case 1: value ^= i; break;
		case 2: value -= 7; break;
		case 3: value *= 3; break;
		case 4: value >>= 1; break;
		case 5: value |= 16; break;
		case 6: value = ~value; break;
		case 7: value <<= 2; break;
		}
		/* clang-format on */
	}
	return value;
}

APART static uint64_t dispatch(void)
{
	return interpret(shuffled);
}
APART static uint64_t dispatch_twin(void)
{
	return interpret(periodic);
}

/* A loop of one to four trips. */

INLINED uint64_t sum_prefixes(const uint8_t *items)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ITEMS; i++) {
		size_t length = 1 + items[i] % 4;

		KEEP(length);
		for (size_t j = 0; j < length; j++) { /* planted: short_loop */
			sum += items[j];
			KEEP(sum);
		}
	}
	return sum;
}

APART static uint64_t short_loop(void)
{
	return sum_prefixes(shuffled);
}
APART static uint64_t short_loop_twin(void)
{
	return sum_prefixes(periodic);
}

/* A loop whose exit is too rare for a trace to foresee. The twin's always makes 48 trips. */

INLINED uint64_t sum_rows(const uint8_t *items, size_t shortest, size_t spread)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ITEMS; i++) {
		size_t length = shortest + items[i] % spread;

		KEEP(length);
		for (size_t j = 0; j < length; j++) { /* planted: longer_loop */
			sum += items[j] * j;
			KEEP(sum);
		}
	}
	return sum;
}

APART static uint64_t longer_loop(void)
{
	return sum_rows(shuffled, 17, 15);
}
APART static uint64_t longer_loop_twin(void)
{
	return sum_rows(shuffled, 48, 1);
}
APART static uint64_t longer_loop_mended(void)
{
	return sum_rows(shuffled, 24, 1);
}

/* Calls that cost more than the work that they lead to, and calls that do not. */

APART static uint64_t tiny(uint64_t value)
{
	return scaled(value);
}
APART static uint64_t large(uint64_t value)
{
	return multiply(value, 64);
}
APART static uint64_t tiny_but_waiting(uint64_t value)
{
	return far_words[value];
}

static operation *volatile chosen_tiny = tiny, *volatile chosen_large = large;

#define SUM_OF(call)                                                                               \
	uint64_t sum = 0;                                                                          \
	for (size_t i = 0; i < ITEMS; i++) {                                                       \
		sum += (call);                                                                     \
		KEEP(sum);                                                                         \
	}                                                                                          \
	return sum

APART static uint64_t one_target(void)
{
	SUM_OF(chosen_tiny(i)); /* planted: one_target */
}
APART static uint64_t one_target_twin(void)
{
	SUM_OF(chosen_large(sum));
}
APART static uint64_t one_target_mended(void)
{
	SUM_OF(chosen_tiny == tiny ? scaled(i) : 0);
}

APART static uint64_t tiny_call(void)
{
	SUM_OF(tiny(i)); /* planted: tiny_call */
}
APART static uint64_t tiny_call_twin(void)
{
	SUM_OF(large(sum));
}
APART static uint64_t tiny_call_mended(void)
{
	SUM_OF(scaled(i));
}

APART static uint64_t waiting_call_twin(void)
{
	static uint64_t at;

	for (size_t i = 0; i < ITEMS / 16; i++)
		at = tiny_but_waiting(at);
	return at;
}

APART static uint64_t plt_call(void)
{
	SUM_OF(library_tiny(i)); /* planted: plt_call */
}
APART static uint64_t plt_call_twin(void)
{
	SUM_OF(library_large(sum));
}
APART static uint64_t plt_call_mended(void)
{
	SUM_OF(scaled(i));
}

/* Work that has no problem, which stands for the rest of a program. */
APART static uint64_t other_work(void)
{
	SUM_OF(multiply(sum, 8));
}

#define LOOP(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}
#define PAIR(name) LOOP(name), LOOP(name##_twin)
#define TRIPLE(name) PAIR(name), LOOP(name##_mended)

static const struct loop {
	const char *name;
	uint64_t (*run)(void);
} loops[] = {
	PAIR(branch),
	PAIR(rare_branch),
	PAIR(two_sides),
	PAIR(busy_branch),
	PAIR(waiting_branch),
	PAIR(target),
	PAIR(dispatch),
	PAIR(short_loop),
	TRIPLE(longer_loop),
	TRIPLE(one_target),
	TRIPLE(tiny_call),
	TRIPLE(plt_call),
	LOOP(waiting_call_twin),
	PAIR(waiting_load),
	PAIR(waiting_test),
	LOOP(other_work),
	{ 0 },
};

static void make_data(void)
{
	uint64_t state = 1;

	for (size_t i = 0; i < ITEMS; i++) {
		state = multiply(state ^ state >> 29, 1);
		shuffled[i] = state >> 56;
		periodic[i] = i;
		rarely_set[i] = state >> 61 == 0;
		often_set[i] = i % 8 == 0;
	}
}

/* A linear congruential step with these constants visits every word before it repeats. */
static void make_far_words(void)
{
	far_words = malloc(FAR_WORDS * sizeof(*far_words));
	if (!far_words)
		abort();
	for (uint32_t i = 0; i < FAR_WORDS; i++)
		far_words[i] = (i * 1664525 + 1013904223) % FAR_WORDS;
}

static double cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void run(const struct loop *loop, double nanoseconds)
{
	double start = cpu_nanoseconds(), spent;
	long rounds = 0;

	do {
		loop->run();
		rounds++;
		spent = cpu_nanoseconds() - start;
	} while (spent < nanoseconds);
	printf("%s %.0f\n", loop->name, spent / (double)rounds);
}

int main(int argc, char **argv)
{
	make_data();
	for (int i = 1; i < argc; i++) {
		const char *name = strsep(&argv[i], "=");
		const struct loop *loop = loops;

		while (loop->name && strcmp(loop->name, name) != 0)
			loop++;
		if (!loop->name || !argv[i]) {
			fprintf(stderr, "planted: no loop is named %s, or it has no time\n", name);
			return 2;
		}
		if (strstr(name, "waiting") && !far_words)
			make_far_words();
		run(loop, strtod(argv[i], NULL) * 1e6);
	}
	return 0;
}
