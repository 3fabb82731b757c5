/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Measures how often an event occurs on one CPU in a second in which the CPU is busy. A period that
 * follows from that gives samples in proportion to CPU time. The kernel's frequency mode instead
 * divides by the time that has passed, and so samples a nearly idle CPU as often as a busy one.
 */
#pragma once

#include "lib/kernel/cpus.h"
#include "lib/source/plan.h"

struct event_rate {
	uint64_t assumed; /* events a busy second, for which the CPU's period is made */
	uint64_t lowest, highest;
	double events, seconds; /* what was observed, with less weight for the older part */
	double unchanged;       /* the seconds that were observed since `assumed` was set */
};

/* Starts from the CPU's rated clock. */
struct event_rate event_rate_start(const struct plan *plan, uint64_t clock);

/* Gives the part of `elapsed` in which the CPU ran in a mode that the plan's event counts in. */
uint64_t event_rate_busy_time(const struct plan *plan, const struct cpu_times *before,
			      const struct cpu_times *after, uint64_t elapsed);

/* Takes the events of some busy nanoseconds. Returns true if it has changed `assumed`. */
bool event_rate_observe(struct event_rate *rate, const struct plan *plan, uint64_t events,
			uint64_t busy);
