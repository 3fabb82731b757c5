/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How often the ranges ran over each instruction. Hardware records only taken branches, so this is
 * the only evidence of a branch that was not taken. It needs no binary.
 */
#pragma once

#include "lib/analysis/site.h"

/*
 * Of the ranges that reached an instruction, how many ended there and how many ran on. A
 * probability takes both from here: a record's oldest edge has no range before it, so counting
 * edges would overstate it.
 */
struct outcomes {
	uint64_t taken;
	uint64_t not_taken;
};

static inline uint64_t outcomes_total(struct outcomes outcomes)
{
	return outcomes.taken + outcomes.not_taken;
}

/* An instruction at which a branch left or arrived, or a sample landed. */
struct point {
	struct point_key {
		struct site site;
		struct digest callers;
	} key;
	const struct process *process; /* a process that ran it; `place` is in that process */
	uint32_t place;
	uint64_t started;
	struct outcomes outcomes;
	uint64_t samples; /* counted only at a depth of 0 */
};

/* Gives a dict of points to clear, ordered by their innermost `depth` callers and then by site. */
struct dict coverage_of(const struct profile *profile, size_t depth);

/* The outcomes at any instruction, whether or not it is one of the points. */
struct outcomes coverage_at(const struct dict *coverage, const struct point_key *key);
