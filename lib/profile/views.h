/* SPDX-License-Identifier: BSD-2-Clause */
/* Edges and ranges: the two ways to sum a process's steps. */
#pragma once

#include "lib/profile/process.h"

/* Identifies an edge or a range. `callers` is a chain, or NO_ROW if unknown or in a flat view. */
struct view_key {
	uint32_t first;
	uint32_t second;
	uint32_t callers;
};

/* Not every branch reports all of these, so divide by mispredicted + predicted, or by timed. */
struct edge_counts {
	uint64_t count;
	uint64_t mispredicted;
	uint64_t predicted;
	uint64_t in_transaction;
	uint64_t aborted;
	uint64_t timed;
	uint64_t cycles;
	uint64_t weight; /* see step_weight */
};

struct edge {
	struct view_key key; /* holds the branch's source and its target */
	enum branch_type type;
	struct edge_counts counts;
};

struct range_counts {
	uint64_t count;
	uint64_t weight;
	uint64_t cycles;
	uint64_t histogram[BUCKET_COUNT];
	uint64_t counted; /* executions that had branch counters */
	uint64_t occurrences[MAX_COUNTERS];
	uint64_t saturated[MAX_COUNTERS]; /* executions in which the counter was at its limit */
};

struct range {
	struct view_key key; /* holds the start, and the branch instruction that ends the range */
	struct range_counts counts;
};

enum view {
	VIEW_FLAT,
	VIEW_BY_CALLER,
};

/*
 * These sum a process's steps, and give a dict of struct edge or struct range, which the caller
 * clears. A flat view has the most frequent first. A view by caller keeps each edge's or range's
 * rows together, in that order.
 */
struct dict steps_edges(const struct dict *steps, enum view view);
struct dict steps_ranges(const struct dict *steps, enum view view);

void range_counts_add_step(struct range_counts *into, const struct step *step);

static inline void edge_counts_add(struct edge_counts *into, const struct edge_counts *counts)
{
	into->count += counts->count;
	into->mispredicted += counts->mispredicted;
	into->predicted += counts->predicted;
	into->in_transaction += counts->in_transaction;
	into->aborted += counts->aborted;
	into->timed += counts->timed;
	into->cycles += counts->cycles;
	into->weight += counts->weight;
}

static inline struct edge_counts edge_counts_of(const struct step *step)
{
	uint32_t traits = step->key.traits;

	return (struct edge_counts){
		.count = step->count,
		.mispredicted = traits & TRAIT_MISPREDICTED ? step->count : 0,
		.predicted = traits & TRAIT_PREDICTED ? step->count : 0,
		.in_transaction = traits & TRAIT_IN_TRANSACTION ? step->count : 0,
		.aborted = traits & TRAIT_ABORTED ? step->count : 0,
		.timed = traits & TRAIT_TIMED ? step->count : 0,
		.cycles = step_cycles(step),
		.weight = step_weight(step),
	};
}

static inline uint64_t range_timed(const struct range_counts *counts)
{
	return counts->count - counts->histogram[BUCKET_UNKNOWN];
}

/* Samples by the context that they landed in, and branches by the context that they left. */
struct context_counts {
	uint64_t samples[CONTEXT_COUNT];
	uint64_t branches[CONTEXT_COUNT];
};

void process_count_contexts(const struct process *process, struct context_counts *into);

/* Gives the highest cycle count in a histogram's bucket. It does not apply to the saturated one. */
static inline uint64_t bucket_limit(int bucket)
{
	return min((1U << bucket) - 1, CYCLES_SATURATED - 1);
}
