/* SPDX-License-Identifier: BSD-2-Clause */
/* Loops, and how often they repeat. */
#pragma once

#include "lib/analysis/flow.h"

/* Fills in the flow's loops. It finds none in a profile without ranges. */
void find_loops(struct flow *flow, const struct code_index *code_index);

/*
 * The mean trip count is iterations / visits. No record holds a long loop from entry to exit, but
 * all records together hold its edges in their true proportions. `visits` is 0 if none was seen.
 */
struct trips {
	uint64_t iterations;
	uint64_t visits;
};

struct trips loop_trips(const struct flow_loop *loop);

struct hot_loop {
	struct site key;
	struct location header;
	struct location test; /* the branch that repeats the loop, and has its source line */
	struct flow_loop loop;
};

/* Gives a dict of all the profile's loops, to clear. It needs no binary. */
struct dict hot_loops(const struct code_index *code_index);
