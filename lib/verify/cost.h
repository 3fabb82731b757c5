/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What sampling costs the subject, with the interrupt and the driver's part. The same work is timed
 * in many short pairs, with this thread's perf events on and off, so that the machine's changing
 * load falls on both alike. The events are left on.
 */
#pragma once

#include "lib/verify/subject.h"

/* The median of the pairs, and its 95% confidence interval. */
struct estimate {
	bool known; /* false if too few pairs ran undisturbed */
	double median, low, high;
};

struct estimate estimate_scaled(struct estimate estimate, double factor);

/*
 * Gives the share of the subject's time that sampling takes, and in `sampled_time` the CPU time
 * for which it ran with the events on.
 */
struct estimate cost_of_sampling(struct subject *subject, uint64_t *sampled_time);

/* Gives the nanoseconds that one round of the known program takes, as things are now. */
struct estimate cost_of_round(struct subject *subject);

/* Gives the nanoseconds that the events add to one context switch, as /proc/stat counts those. */
struct estimate cost_of_switch(struct subject *subject);
