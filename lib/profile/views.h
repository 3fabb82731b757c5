/* SPDX-License-Identifier: BSD-2-Clause */
/* Edges and ranges: the two ways to sum a process's steps. */
#pragma once

#include "lib/profile/process.h"

/* Two places, and a chain of callers; NO_ROW in a flat view, and where none is known. */
struct view_key {
	uint32_t first;
	uint32_t second;
	uint32_t callers;
};

/* A rate's denominator is what could report it: mispredicted + predicted, or timed. */
struct edge_counts {
	uint64_t count;
	uint64_t mispredicted;
	uint64_t predicted;
	uint64_t in_transaction;
	uint64_t aborted;
	uint64_t timed;
	uint64_t cycles;
};

struct edge {
	struct view_key key; /* from, to */
	enum branch_type type;
	struct edge_counts counts;
};

struct range_counts {
	uint64_t count;
	uint64_t cycles;
	uint64_t histogram[BUCKET_COUNT];
	uint64_t counted; /* executions that had branch counters */
	uint64_t occurrences[MAX_COUNTERS];
	uint64_t saturated[MAX_COUNTERS]; /* executions in which there may have been more */
};

struct range {
	struct view_key key; /* start, and the branch instruction that ends it */
	struct range_counts counts;
};

enum view {
	VIEW_FLAT,
	VIEW_BY_CALLER,
};

/*
 * Dicts of struct edge and struct range, to clear. A flat one has the most frequent first. One by
 * caller has the rows of each edge or range together, and of those the most frequent first.
 */
struct dict process_edges(const struct process *process, enum view view);
struct dict process_ranges(const struct process *process, enum view view);

/* The same edges, in no order. */
struct dict process_tally_edges(const struct process *process, enum view view);

/* The first row of a view by caller that belongs to this flat row; the rest follow it. */
uint32_t view_first_caller(const struct dict *by_caller, const struct view_key *flat);
bool view_same_places(const struct view_key *a, const struct view_key *b);

struct edge_counts edge_counts_of(const struct step *step);
void range_counts_add_step(struct range_counts *into, const struct step *step);
void edge_counts_add(struct edge_counts *into, const struct edge_counts *counts);
void range_counts_add(struct range_counts *into, const struct range_counts *counts);

static inline uint64_t range_timed(const struct range_counts *counts)
{
	return counts->count - counts->histogram[BUCKET_UNKNOWN];
}

/* Adds a process's samples by where they landed, and its branches by where they left from. */
struct context_counts {
	uint64_t samples[CONTEXT_COUNT];
	uint64_t branches[CONTEXT_COUNT];
};

void process_count_contexts(const struct process *process, struct context_counts *into);

/* The most cycles that a bucket, other than the saturated one, holds. */
static inline uint64_t bucket_limit(int bucket)
{
	return min((1U << bucket) - 1, CYCLES_SATURATED - 1);
}
