/* SPDX-License-Identifier: BSD-2-Clause */
/* Every pair of figures that can be compared between two sides, before chance is ruled out. */
#pragma once

#include "lib/diff/diff.h"
#include "lib/estimate/estimates.h"

struct candidate {
	struct change change;
	const struct diff_function *function;
	struct site sites[SIDE_COUNT];
	bool has_site[SIDE_COUNT];

	/* The mean weight of the counts in each figure's part, over that of those in its whole. */
	double heaviness[SIDE_COUNT];
};

struct comparison {
	struct diff_sides sides;
	struct counters totals[SIDE_COUNT];
	bool alike_samples; /* both sides were sampled on the same event */
	bool alike_traces;  /* both sides also have the same depth, filter and kind of branches */
	bool both_have_branches;
	bool weighed; /* both sides have look-ahead's weights, so figures are made from those */
	uint64_t weights[SIDE_COUNT]; /* of all taken branches */
	struct estimates *estimates[SIDE_COUNT];

	/* The results. A function's candidates are adjacent, and so are a branch's. */
	struct candidate *candidates;
	size_t count;
	uint64_t compared; /* taken branches of the side AFTER that were compared */
};

void diff_find_candidates(struct comparison *comparison);
