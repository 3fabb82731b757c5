/* SPDX-License-Identifier: BSD-2-Clause */
/* A profile's counts, indexed by position in the code. Control flow is worked out from it. */
#pragma once

#include "lib/analysis/hot.h"
#include "lib/code/code_reader.h"
#include "lib/profile/selection.h"

/* A figure that rests on fewer observations than this is marked as thin. */
#define THIN_BELOW 30

/* The kinds of data that a profile may have or lack, depending on its branch source. */
enum feature {
	HAS_BRANCHES = 1 << 0,
	HAS_RANGES = 1 << 1,
	HAS_PREDICTIONS = 1 << 2,
	HAS_CYCLES = 1 << 3,
	HAS_CALLERS = 1 << 4,
	HAS_ESTIMATES = 1 << 5, /* there are enough whole traces, and no HAS_PREDICTIONS */
	HAS_MISPREDICTION_RATES = 1 << 6, /* either measured or estimated */
};

struct code_index {
	const struct profile *profile;
	struct code_reader *reader;
	struct counters totals;
	uint64_t samples_taken; /* before scaling; copied from the selection */
	uint64_t thin_below;    /* THIN_BELOW, scaled as the counts are */
	unsigned int features;
	struct coverage coverage;
	struct dict branches; /* hot_branch rows, ordered by `from` and then most taken first */
	struct blocks blocks;

	/* These are NULL unless lib/estimate/code_estimates.h has set them. */
	struct code_estimates *estimates;
	void (*free_estimates)(struct code_estimates *estimates);
};

/* Indexes the selection's sum. `symbols` and `att_syntax` are passed to code_reader_new. */
int code_index_new(const struct selection *selection, const char *symbols, bool att_syntax,
		   struct code_index **result);
void code_index_free(struct code_index *code_index);
DEFINE_CLEANUP(struct code_index *, code_index_free);

static inline bool code_index_has(const struct code_index *code_index, unsigned int features)
{
	return (code_index->features & features) == features;
}

/* Whether a figure has too little evidence: too few observations, or too few samples in all. */
static inline bool code_index_is_thin(const struct code_index *code_index, uint64_t observations)
{
	return observations < code_index->thin_below || code_index->samples_taken < THIN_BELOW;
}

/* The edges that leave from one instruction, and their sum. */
struct departures {
	const struct hot_branch *items;
	size_t count;
	struct edge_counts sum;
};

struct departures code_index_departures(const struct code_index *code_index,
					const struct site *from);

/* code_index_departures for sites in rising order. `next` is the first branch not yet passed. */
struct departures code_index_next_departures(const struct code_index *code_index,
					     const struct site *from, uint32_t *next);

/* Gives the number of the first block that starts at or after a site. */
uint32_t code_index_first_block(const struct code_index *code_index, const struct site *site);

/* Whether the branch is a call, or a jump to the start of another function. */
bool branch_enters_function(const struct code_index *code_index, const struct hot_branch *branch);

/* Whether the branch is conditional, or its type is too uncertain to rule that out. */
bool may_be_conditional(const struct hot_branch *branch);
