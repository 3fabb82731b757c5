/* SPDX-License-Identifier: BSD-2-Clause */
/* Rankings across processes: the same code counts together wherever it was mapped. */
#pragma once

#include "lib/analysis/step_sums.h"

/* The part of a branch that ran under one list of callers. */
struct hot_caller {
	struct {
		struct site from, to;
		struct digest callers;
	} key;
	const struct process *process;
	uint32_t callers; /* a chain of that process, maybe longer than the key's; or NO_ROW */
	struct edge_counts counts;
	struct outcomes outcomes;
};

/* All code of a binary that has no name counts as one function. */
struct hot_function {
	struct site key;
	struct location location; /* some place in the function */
	uint64_t self;            /* samples in the function itself */
	uint64_t total;           /* samples in the function or in what it called */
	struct edge_counts edges; /* the branches that leave from the function */
};

struct hot_stack {
	struct digest key; /* a digest of the stack's functions */
	const struct process *process;
	uint32_t frames; /* a chain in `process` */
	uint32_t flags;
	uint64_t samples;
	uint64_t branch_weight; /* this and the next two are summed over the stack's samples */
	uint64_t mispredicted;
	uint64_t cycles;
};

enum branch_order {
	BY_COUNT,
	BY_MISPREDICTIONS, /* this order and the next leave out branches with a count of 0 */
	BY_ABORTS,
	BRANCH_ORDER_COUNT,
};

extern const char *const branch_order_names[BRANCH_ORDER_COUNT + 1];

/* These give dicts to clear, hottest first. Their rows point into the profile. */
struct dict hot_branches(const struct coverage *coverage, enum branch_order order, uint64_t limit);
struct dict hot_functions(const struct profile *profile);
struct dict hot_stacks(const struct profile *profile); /* by command name and functions */

/* Whether the profile was read without its rare stacks, which hot_stacks then leaves out. */
bool has_shortened_stacks(const struct profile *profile);

struct wanted_branch {
	struct {
		struct site from, to;
	} key;
};

/*
 * Splits the branches in a dict of wanted_branch, which this sorts, by their innermost `depth`
 * callers. The rows are ordered by `from`, `to` and then most runs first, and include callers under
 * which a branch was reached but never taken.
 */
struct dict hot_callers(const struct profile *profile, struct dict *branches, size_t depth);
