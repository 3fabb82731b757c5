/* SPDX-License-Identifier: BSD-2-Clause */
/* Rankings across processes: the same code counts together wherever it was mapped. */
#pragma once

#include "lib/analysis/coverage.h"
#include "lib/profile/views.h"

struct hot_branch {
	struct {
		struct site from, to;
	} key;
	const struct process *process; /* the one that took it most; the places are its */
	struct location from, to;
	uint64_t process_count;
	uint64_t rank; /* the figure that it is ordered by */
	enum branch_type type;
	bool type_inferred; /* by a survey, from neither the record nor the code */
	struct edge_counts counts;
	struct outcomes
		outcomes; /* of the instruction at `from`; both 0 where there are no ranges */
};

/* The part of a branch that ran under one list of callers. */
struct hot_caller {
	struct {
		struct site from, to;
		struct digest callers;
	} key;
	const struct process *process;
	uint32_t callers; /* a chain of that process, which may go further; NO_ROW if unknown */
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
	uint64_t branches; /* this and the next two are those seen in its samples */
	uint64_t mispredicted;
	uint64_t cycles;
};

enum branch_order {
	BY_COUNT,
	BY_MISPREDICTIONS, /* this and the next leave out the branches that have none */
	BY_ABORTS,
	BRANCH_ORDER_COUNT,
};

extern const char *const branch_order_names[BRANCH_ORDER_COUNT + 1];

/* Dicts, hottest first, to clear. They point into the profile. */
struct dict hot_branches(const struct profile *profile, enum branch_order order);
struct dict hot_functions(const struct profile *profile);
struct dict hot_stacks(const struct profile *profile); /* by command name and functions */

/* These are in no order. */
struct dict tally_branches(const struct profile *profile, enum branch_order order);
struct dict tally_blocks(const struct profile *profile);

/* Those leave a branch's outcomes at 0, as the coverage that gives them takes long to find. */
void find_outcomes(const struct dict *branches, const struct dict *coverage);
struct dict hot_branches_with_outcomes(const struct profile *profile); /* by count */

/*
 * Each branch by its innermost `depth` callers, ordered by `from`, `to` and then most runs first.
 * Callers under which it was reached and never taken are there too.
 */
struct dict hot_callers(const struct profile *profile, size_t depth);
