/* SPDX-License-Identifier: BSD-2-Clause */
/* Rankings across processes: the same code counts together wherever it was mapped. */
#pragma once

#include "lib/analysis/coverage.h"
#include "lib/profile/views.h"

struct hot_branch {
	struct {
		struct site from, to;
	} key;
	const struct process *process; /* the one that took it most; `from` and `to` are in it */
	struct location from, to;
	uint64_t process_count;
	uint64_t rank; /* the figure that it is ordered by */
	enum branch_type type;
	bool type_inferred; /* guessed by the code index, without a recorded type or the code */
	struct edge_counts counts;
	struct outcomes outcomes; /* at `from`; both 0 if there are no ranges */
};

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

/* Straight-line code from a branch's target to the next taken branch. */
struct hot_block {
	struct {
		struct site start, end;
	} key;
	struct location start, end;
	struct range_counts counts;
};

/* All code of a binary that has no name counts as one function. */
struct hot_function {
	struct site key;
	struct location location; /* of some place in it */
	uint64_t self;            /* samples in it */
	uint64_t total;           /* samples in it or in what it called */
	struct edge_counts edges; /* the branches that leave from it */
	const struct stack *last_stack;
};

struct hot_stack {
	struct digest key; /* of its functions */
	const struct process *process;
	uint32_t frames; /* a chain of that process */
	uint32_t flags;
	uint64_t samples;
	uint64_t branches; /* this and the next two count what its samples held */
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
struct dict hot_branches(const struct profile *profile, enum branch_order order);
struct dict hot_functions(const struct profile *profile);
struct dict hot_stacks(const struct profile *profile); /* by command name and functions */

/* Whether the profile was read without its rare stacks, which hot_stacks then leaves out. */
bool has_shortened_stacks(const struct profile *profile);

/* These give dicts of hot_branch and hot_block to clear, in no order. */
struct dict sum_branches(const struct profile *profile, enum branch_order order);
struct dict sum_blocks(const struct profile *profile);

/* Fills in the branches' outcomes. That is a step of its own, as coverage is slow to compute. */
void find_outcomes(const struct dict *branches, const struct dict *coverage);
struct dict hot_branches_with_outcomes(const struct profile *profile); /* by count */

/*
 * Splits each branch by its innermost `depth` callers. The rows are ordered by `from`, `to` and
 * then most runs first, and include callers under which it was reached but never taken.
 */
struct dict hot_callers(const struct profile *profile, size_t depth);
