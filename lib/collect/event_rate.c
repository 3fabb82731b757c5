/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/event_rate.h"

#include <math.h>

/* Seconds of busy time: the least that gives a rate, and the span that a rate remembers. */
#define LEAST_OBSERVED 0.1
#define MEMORY 4.0

/* With bursts, early counts are noisy, so the rated clock counts as this many observed seconds. */
#define WEIGHT_OF_RATED_CLOCK 0.25

/* A new period loses half a sample, so it is set only once the old is this many samples off. */
#define TOLERATED_SAMPLES 4

/* Bounds a CPU's cycles a second. The rated clock will not do: it may be one moment's speed. */
#define FASTEST_CLOCK 7000000000ULL

/* The lower bounds limit the flood of samples when a rare event turns frequent. */
struct event_rate event_rate_start(const struct plan *plan, uint64_t clock)
{
	bool cycles = plan_counts_cycles(plan);
	double seconds = cycles && plan_duty(plan) > 1 ? WEIGHT_OF_RATED_CLOCK : 0;

	return (struct event_rate){
		.assumed = clock,
		.lowest = clock / (cycles ? 8 : 1000),
		.highest = FASTEST_CLOCK * (cycles ? 1 : 8),
		.events = (double)clock * seconds,
		.seconds = seconds,
	};
}

/* The kernel's times can fall a little, as when it moves time from one column to another. */
static uint64_t growth(uint64_t before, uint64_t after)
{
	return after - min(before, after);
}

/* The halted time is exact, so the rough times only divide the rest between the modes. */
uint64_t event_rate_busy_time(const struct plan *plan, const struct cpu_times *before,
			      const struct cpu_times *after, uint64_t elapsed)
{
	const struct perf_event_attr *attributes = &plan->event.attributes;
	uint64_t user = growth(before->user, after->user);
	uint64_t kernel = growth(before->kernel, after->kernel);
	uint64_t guest = growth(before->guest, after->guest);
	uint64_t busy = growth(growth(before->halted, after->halted), elapsed);
	uint64_t excluded = attributes->exclude_user * user + attributes->exclude_kernel * kernel +
			    attributes->exclude_guest * guest;

	return busy - (unsigned __int128)busy * excluded / max(user + kernel + guest, 1);
}

bool event_rate_observe(struct event_rate *rate, const struct plan *plan, uint64_t events,
			uint64_t busy)
{
	double kept = rate->seconds > MEMORY ? 0.5 : 1, seconds = (double)busy / SECOND, error;
	uint64_t measured;

	rate->events = kept * rate->events + (double)events;
	rate->seconds = kept * rate->seconds + seconds;
	rate->unchanged += seconds;
	if (rate->seconds < LEAST_OBSERVED)
		return false;

	measured = min(max((uint64_t)(rate->events / rate->seconds), rate->lowest), rate->highest);
	error = fabs((double)measured - (double)rate->assumed) * rate->unchanged;
	if (error < TOLERATED_SAMPLES * (double)plan_period(plan, rate->assumed))
		return false;

	rate->assumed = measured;
	rate->unchanged = 0;
	return true;
}
