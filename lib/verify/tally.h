/* SPDX-License-Identifier: BSD-2-Clause */
/* Sorts the counts in profiles of the known program into right and wrong. */
#pragma once

#include "lib/profile/profile.h"
#include "lib/source/known_program.h"

/* How the source takes its stacks, which decides what a right one looks like. */
struct stack_rules {
	bool call_sites;    /* the frames are calls, and not return addresses */
	bool link_register; /* the innermost caller may be one frame too many */
	bool frame_pointer; /* the innermost caller may be missing */
};

/* It starts zeroed. Only user space is tallied, since the kernel's branches are not known. */
struct tally {
	struct counters counters;
	uint64_t user_samples; /* samples that interrupted user space */

	/* These count edges that have both ends in user space. */
	uint64_t edges, false_edges;
	uint64_t false_from, false_to; /* one of the false edges, as an example */
	uint64_t typed, mistyped;

	/* The counts of each true edge, at its index in struct known_truth. */
	struct edge_tally {
		uint64_t count, mispredicted, predicted;
	} by_edge[KNOWN_MAX_EDGES];

	/* These count only what belongs to true edges. */
	uint64_t ranges[RANGE_SKIPS + 1];
	uint64_t without_range;
	uint64_t wrong_callers;
	uint64_t repeated_calls; /* calls and returns that came twice in a row */

	uint64_t stacks; /* stacks that are not marked as cut */
	uint64_t cut_stacks;
	uint64_t inexact_stacks;   /* right but for the innermost caller, as the rules allow */
	uint64_t misplaced_stacks; /* the callers are true ones, but not of the sampled address */
	uint64_t false_stacks;
};

void tally_add(struct tally *tally, const struct known_truth *truth, struct stack_rules rules,
	       const struct profile *profile);
