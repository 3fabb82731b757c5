/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How many trips each loop makes once it is entered, from a profile's whole traces. A trip is a run
 * of the loop's header, so a loop that never repeats makes one.
 *
 * A trace often ends inside a loop. That visit is known to be at least so long, and is counted as
 * such (the Kaplan-Meier estimate). Of visits that outlast every trace, only the share is known.
 */
#pragma once

#include "lib/analysis/flow.h"
#include "lib/estimate/estimates.h"

struct trip_counts {
	uint32_t entries; /* the visits whose start a trace saw; 0 if too few to tell anything */
	uint32_t horizon; /* the most trips that `shares` tells of */
	bool outlasts_traces; /* too few entries were seen, as traces begin and end within the loop
			       */
	float longer;         /* the fraction of visits with more trips than `horizon` */
	float shares[SAMPLE_MAX_ENTRIES + 1]; /* by trips, from 1: the fraction of visits */
};

/* Finds loops in the traces. It indexes them at its first use, and keeps what it has counted. */
struct trip_counter *trip_counter_new(const struct estimates *estimates,
				      const struct code_index *code_index);
void trip_counter_free(struct trip_counter *counter);
DEFINE_CLEANUP(struct trip_counter *, trip_counter_free);

/* Gives one struct for each of the loops that find_loops found in the flow, to free. */
struct trip_counts *trip_counts_of_flow(struct trip_counter *counter, const struct flow *flow);

/* Takes a row of hot_loops. The result belongs to the counter. */
const struct trip_counts *trip_counts_of_loop(struct trip_counter *counter,
					      const struct hot_loop *loop);

/* Gives the fraction of visits that are known to make from `least` to `most` trips. */
double trip_counts_share(const struct trip_counts *counts, uint32_t least, uint32_t most);

/* A span of trip counts. `most` is 0 for the open span beyond the horizon. */
struct trip_span {
	uint32_t least, most;
	double share;
};

#define MAX_TRIP_SPANS 5

/* Sums the counts into a few spans for people, in rising order, and gives how many. */
size_t trip_counts_spans(const struct trip_counts *counts, struct trip_span spans[MAX_TRIP_SPANS]);
