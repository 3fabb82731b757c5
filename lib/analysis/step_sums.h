/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The steps of all processes, summed by their branches and by their ranges. There can be hundreds
 * of thousands of each, so the rows are small, and what only a shown row needs is found on demand.
 */
#pragma once

#include "lib/analysis/coverage.h"
#include "lib/profile/views.h"

struct hot_branch {
	struct {
		struct site from, to;
	} key;
	uint32_t process;   /* the process that took the branch most */
	uint32_t from, to;  /* places in `process` */
	uint8_t type;       /* enum branch_type */
	bool type_inferred; /* guessed by the code index, without a recorded type or the code */
	struct edge_counts counts;
};

/* Gives a list of hot_branch to clear, ordered by `from` and then most taken first. */
struct dict sum_branches(const struct coverage *coverage);

static inline const struct process *branch_process(const struct profile *profile,
						   const struct hot_branch *branch)
{
	return dict_row(&profile->processes, branch->process);
}

struct branch_ends {
	struct location from, to;
};

struct branch_ends branch_locate(const struct profile *profile, const struct hot_branch *branch);

/* Straight-line code from a branch's target to the next taken branch, or to a trace's stop. */
struct hot_block {
	uint32_t start, end; /* numbers of the coverage's points */
	uint32_t first_step, step_count;
	uint64_t count;
	uint64_t weight;
	uint64_t cycles;
};

struct blocks {
	struct dict list; /* hot_block, ordered by `start` and then `end` */
	struct block_step *steps;
};

struct blocks sum_blocks(const struct coverage *coverage);
void blocks_clear(struct blocks *blocks);

/* Gives the number of the first block that starts at or after a point. */
uint32_t blocks_from(const struct blocks *blocks, uint32_t point);
bool blocks_have(const struct blocks *blocks, uint32_t start, uint32_t end);

struct block_details {
	struct location start, end;
	struct range_counts counts;
};

struct block_details block_details(const struct profile *profile, const struct blocks *blocks,
				   const struct hot_block *block);
