/* SPDX-License-Identifier: BSD-2-Clause */
/* Edges and ranges: the two ways to sum a process's steps, and what the steps weigh. */
#pragma once

#include "lib/profile/process.h"

/*
 * How often code ran. A count says how often it was seen, and look-ahead sees slow code too often,
 * so every figure that means "how often" is made from weights. Counts say how sure that figure is.
 *
 * The unit is the weight of one run, which is usually the mean weight of a branch. A step that was
 * only counted, by hardware or by an older look-ahead, weighs its count times the unit. So in a
 * profile with no weighed step, weights and counts are the same.
 *
 * These sums give the unit, and start zeroed.
 */
struct weight_sums {
	double weight, count;
};

void weight_sums_add(struct weight_sums *sums, const struct process *process);

/* Gives 0 if no step was weighed. */
uint64_t weight_sums_unit(const struct weight_sums *sums);

static inline uint64_t weight_of_step(const struct step *step, uint64_t unit)
{
	return step->key.traits & TRAIT_WEIGHED ? step_weight(step) : step->count * max(unit, 1);
}

/* The weight of the branches in a stack's samples. */
static inline uint64_t weight_of_stack(const struct stack *stack, uint64_t unit)
{
	return unit && stack->key.flags & STACK_WEIGHED ? stack_weight(stack)
							: stack->branches * max(unit, 1);
}

/* Turns a weight into a weighted count, which is in runs. Only 0 becomes 0. */
static inline uint64_t weighted_count(uint64_t weight, uint64_t unit)
{
	if (!unit || !weight)
		return weight;
	return max(weight / unit + (weight % unit > (unit - 1) / 2), 1);
}

/* Gives the range that traces ran before they stopped, as a step that has no branch. */
static inline struct step step_of_stop(const struct trace_stop *stop)
{
	return (struct step){
		.key = { .to = stop->key.start,
			 .next_from = stop->key.at,
			 .traits = TRAIT_WEIGHED },
		.count = stop->count,
		.cost = stop->weight,
	};
}

/* The weight of all the taken branches of a process. */
uint64_t process_weight(const struct process *process, uint64_t unit);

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
	uint64_t weight; /* see weight_of_step */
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
 * rows together, in that order. `unit` is the profile's weight_unit.
 */
struct dict steps_edges(const struct dict *steps, enum view view, uint64_t unit);
struct dict steps_ranges(const struct dict *steps, enum view view, uint64_t unit);

void range_counts_add_step(struct range_counts *into, const struct step *step, uint64_t unit);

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

static inline struct edge_counts edge_counts_of(const struct step *step, uint64_t unit)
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
		.weight = weight_of_step(step, unit),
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
