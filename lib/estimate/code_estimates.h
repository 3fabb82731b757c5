/* SPDX-License-Identifier: BSD-2-Clause */
/* All that is estimated of a code index, for the views to show beside its counts. */
#pragma once

#include "lib/estimate/trip_counts.h"

struct code_estimates {
	struct estimates *branches;
	struct dict functions; /* estimated_function */
	struct trip_counter *loops;
};

/* Gives the index `estimates` and their features, if profile_needs_estimates holds. */
void code_index_estimate(struct code_index *code_index);

/* Gives NULL if the index has no estimate for the instruction. */
static inline const struct estimated_branch *code_index_estimate_at(const struct code_index *index,
								    const struct site *site)
{
	return index->estimates ? estimates_at(index->estimates->branches, site) : NULL;
}
