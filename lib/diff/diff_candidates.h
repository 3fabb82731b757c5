/* SPDX-License-Identifier: BSD-2-Clause */
/* Every pair of figures that can be compared between two sides, before chance is ruled out. */
#pragma once

#include "lib/diff/diff.h"

struct candidate {
	struct change change;
	const struct diff_function *function;
	struct site sites[SIDE_COUNT];
	bool has_site[SIDE_COUNT];
};

struct comparison {
	struct diff_sides sides;
	struct counters totals[SIDE_COUNT];
	bool alike_samples; /* they were started by the same event */
	bool alike_traces;  /* and they are as long, and hold the same branches */
	bool both_have_branches;

	/* The results. Those of a function are together, and so are those of a branch. */
	struct candidate *candidates;
	size_t count;
	uint64_t compared; /* of the taken branches after */
};

void diff_find_candidates(struct comparison *comparison);
