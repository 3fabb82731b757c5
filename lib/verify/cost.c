/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/verify/cost.h"

#include <math.h>
#include <sched.h>
#include <sys/prctl.h>

#define WANTED_VALUES 40
#define MIN_VALUES 8
#define MEASURING_TIME SECOND

/* How long to time switches at a go: so short that the median run has no sample in it. */
#define SWITCHING_TIME (200 * MICROSECOND)

struct series {
	struct subject *subject;
	uint64_t sampled_time;
	double values[WANTED_VALUES];
	size_t count;
};

static int compare_values(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

/*
 * Calls `add` until it has given enough values. Of n values, the true median lies within the square
 * root of n ranks from the middle one in 95% of cases, whatever their distribution.
 */
static struct estimate measure(struct series *series, int (*add)(struct series *series))
{
	uint64_t deadline = monotonic_now() + MEASURING_TIME;
	const double *values = series->values;
	size_t outside;

	while (series->count < WANTED_VALUES && monotonic_now() < deadline)
		if (add(series) < 0)
			break;
	if (series->count < MIN_VALUES)
		return (struct estimate){ 0 };

	qsort(series->values, series->count, sizeof(*values), compare_values);
	outside = (size_t)((double)(series->count - 1) / 2 - sqrt((double)series->count));
	return (struct estimate){ true, values[series->count / 2], values[outside],
				  values[series->count - 1 - outside] };
}

struct estimate estimate_scaled(struct estimate estimate, double factor)
{
	return (struct estimate){ estimate.known, estimate.median * factor, estimate.low * factor,
				  estimate.high * factor };
}

/* Turns this thread's events on or off. When off, their driver does no work at a switch. */
static void set_events(bool on)
{
	prctl(on ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE);
}

static int add_round(struct series *series)
{
	struct slice slice;
	int r = subject_time_slice(series->subject, &slice);

	if (r < 0)
		return r;
	if (!slice.preempted)
		series->values[series->count++] = slice.round_time;
	return 0;
}

struct estimate cost_of_round(struct subject *subject)
{
	return measure(&(struct series){ subject }, add_round);
}

static int add_sampling_pair(struct series *series)
{
	struct slice off, on;
	uint64_t start;
	int r;

	set_events(false);
	r = subject_time_slice(series->subject, &off);
	set_events(true);
	if (r < 0)
		return r;

	start = subject_cpu_time(series->subject);
	r = subject_time_slice(series->subject, &on);
	if (r < 0)
		return r;
	series->sampled_time += subject_cpu_time(series->subject) - start;

	if (!off.preempted && !on.preempted)
		series->values[series->count++] = 1 - off.round_time / on.round_time;
	return 0;
}

struct estimate cost_of_sampling(struct subject *subject, uint64_t *sampled_time)
{
	struct series series = { subject };
	struct estimate share = measure(&series, add_sampling_pair);

	*sampled_time = series.sampled_time;
	return share;
}

static uint64_t cpu_time_of_both(const struct subject *subject)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID) + subject_cpu_time(subject);
}

/* Times context switches in CPU time, ours plus the subject's, so other tasks do not count. */
static int time_switches(struct subject *subject, double *time)
{
	unsigned int switches = 0;
	uint64_t start, deadline;
	int r;

	/* The first two switches warm the caches. */
	r = subject_echo(subject);
	if (r < 0)
		return r;

	deadline = monotonic_now() + SWITCHING_TIME;
	start = cpu_time_of_both(subject);
	do {
		r = subject_echo(subject);
		if (r < 0)
			return r;
		switches += 2;
	} while (monotonic_now() < deadline);

	*time = (double)(cpu_time_of_both(subject) - start) / switches;
	return 0;
}

static int add_switching_pair(struct series *series)
{
	double off, on;
	int r;

	set_events(false);
	r = time_switches(series->subject, &off);
	set_events(true);
	if (r < 0)
		return r;

	r = time_switches(series->subject, &on);
	if (r < 0)
		return r;
	series->values[series->count++] = on - off;
	return 0;
}

struct estimate cost_of_switch(struct subject *subject)
{
	struct estimate time = { 0 };
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0 ||
	    subject_share_cpu(subject, 0) < 0)
		return time;

	time = measure(&(struct series){ subject }, add_switching_pair);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return time;
}
