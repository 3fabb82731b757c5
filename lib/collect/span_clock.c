/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/span_clock.h"

#define LONGEST_READING (100 * MICROSECOND)
#define SHORTEST_SLEEP (10 * MILLISECOND)
#define ATTEMPTS 100

/* Returns how long the machine has slept. It reads the clocks again if preempted between them. */
static uint64_t time_slept(void)
{
	uint64_t before, since_boot;
	int attempts = 0;

	do {
		before = monotonic_now();
		since_boot = boot_now();
	} while (monotonic_now() - before > LONGEST_READING && ++attempts < ATTEMPTS);
	return since_boot - before;
}

struct span_clock span_clock_start(void)
{
	return (struct span_clock){ monotonic_now(), time_slept() };
}

void span_clock_lap(struct span_clock *clock, uint64_t now, bool sampled, struct window *window)
{
	int64_t asleep = (int64_t)(time_slept() - clock->slept);
	uint64_t awake = now - clock->began;

	if (asleep < (int64_t)SHORTEST_SLEEP)
		asleep = 0;

	window->monotonic_start = clock->began;
	window->end = wall_now() - (monotonic_now() - now);
	window->start = window->end - min(awake + asleep, window->end - 1);
	window->duration = sampled ? awake : 0;
	window->losses[LOSS_GAP] = (awake + asleep - window->duration) / MILLISECOND;
	*clock = (struct span_clock){ now, clock->slept + asleep };
}
