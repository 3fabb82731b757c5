/* SPDX-License-Identifier: BSD-2-Clause */
/* What changed between two profiles, beyond what sampling explains. */
#pragma once

#include "lib/diff/change.h"
#include "lib/profile/selection.h"

struct diff {
	const struct profile *profiles[SIDE_COUNT];
	uint64_t samples_taken[SIDE_COUNT];
	struct change *changes; /* by kind, and then by impact */
	size_t count;
	size_t comparisons;
	uint64_t unmatched; /* taken branches of the side AFTER that could not be compared */
	const char **notes; /* on what was not compared, and why */
	size_t note_count;
};

#define AUTO_DIFF __attribute__((cleanup(diff_clear)))

/* The result points into the two sums, which may gain names from each other. */
int diff_profiles(struct selection *before, struct selection *after, struct diff *result);
void diff_clear(struct diff *diff);
