/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How often the ranges ran over each instruction. Hardware records taken branches only, so this is
 * the one witness of a branch that was not taken. It needs no binary.
 */
#pragma once

#include "lib/analysis/site.h"

/*
 * Of the ranges that reached an instruction, those that ended there and those that ran on. A
 * probability takes both from here: a record's oldest edge has no range before it, so edges would
 * overstate it.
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
	const struct process *process; /* one that ran it, and its place there */
	uint32_t place;
	uint64_t started;
	struct outcomes outcomes;
	uint64_t samples; /* only where callers are not told apart */
};

/* A dict of points, by callers and then by site, to clear. A depth of 0 tells no callers apart. */
struct dict coverage_of(const struct profile *profile, size_t depth);

/* For any instruction, be it a point or not. */
struct outcomes coverage_at(const struct dict *coverage, const struct point_key *key);
