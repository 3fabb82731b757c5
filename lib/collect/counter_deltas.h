/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a live run's ever-growing counters into each window's share of them. */
#pragma once

#include "lib/collect/samplers.h"

/* The totals that have been added to earlier windows. Starts zeroed. */
struct counter_deltas {
	struct source_stats stats;
	uint64_t dropped;
	uint64_t sidelined_milliseconds;
	long max_rate; /* kernel.perf_event_max_sample_rate */
	unsigned int samplers;
};

/* Adds what is new to the window, and warns if the kernel has lowered its highest rate. */
void counter_deltas_add(struct counter_deltas *deltas, struct samplers *samplers,
			struct aggregator *aggregator, struct window *window);
