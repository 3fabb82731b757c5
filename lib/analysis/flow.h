/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The control flow of a stretch of code, usually a function: its basic blocks, the edges between
 * them, and their counts. Parts refer to each other by index, and NO_ROW means none.
 */
#pragma once

#include "lib/analysis/code_index.h"
#include "lib/analysis/inference.h"

/* A longer function is not disassembled. */
#define MAX_FUNCTION_SIZE (2 * MIB)

/* How often something ran. */
struct runs_tally {
	uint64_t count;  /* the times that it was seen */
	uint64_t weight; /* see weight_sums; this includes the inferred part */
	uint64_t inferred;
};

static inline void tally_add(struct runs_tally *into, struct runs_tally tally)
{
	into->count += tally.count;
	into->weight += tally.weight;
	into->inferred += tally.inferred;
}

static inline struct runs_tally tally_max(struct runs_tally a, struct runs_tally b)
{
	struct runs_tally heavier = a.weight >= b.weight ? a : b;

	heavier.count = max(a.count, b.count);
	return heavier;
}

/* Whether enough of it is inferred to say so. */
static inline bool tally_is_inferred(struct runs_tally tally)
{
	return tally.inferred > tally.weight / 8;
}

/* What was counted at one instruction. */
struct instruction_counts {
	const struct point *point; /* NULL if the instruction is not one of the coverage's points */
	struct outcomes outcomes;
	struct departures departures;
	const struct stop *stops; /* the traces that stopped there */
	size_t stop_count;
	struct runs_tally runs;
	uint64_t inferred_taken, inferred_not_taken; /* weights that `outcomes` lacks */
	struct runs_tally started;                   /* the ranges that began there */
	uint64_t samples;
	uint32_t block;

	/* Hardware times whole ranges, so a range's cycles are spread over its instructions. */
	double cycles;
	uint64_t timed;
};

/* A basic block. A call does not end one. */
struct flow_block {
	uint32_t first, last; /* indices of instructions */
	uint32_t first_edge, edge_count;
	uint32_t loop; /* the innermost loop that holds the block */
	struct runs_tally runs;
	double executed; /* the weight of all its instructions' runs */
	uint64_t samples;
	double cycles;
	double mean_cycles;
};

struct flow_edge {
	uint32_t from, to;      /* blocks; `to` is NO_ROW for a jump that leaves this code */
	uint32_t reaches;       /* `to`, or the block at which such a jump was seen to come back */
	bool taken;             /* false for a fall-through into the next block */
	struct runs_tally runs; /* from ranges if there are any, so that all edges are comparable */
};

/* A cycle of edges that were seen to run. Its counts include those of the loops in it. */
struct flow_loop {
	uint32_t header; /* the loop's block that is entered most often */
	uint32_t latch;  /* the edge that most often leads back to the header */
	uint32_t parent;
	uint32_t depth;            /* the nesting depth, from 1 */
	struct runs_tally repeats; /* all edges back to the header */
	struct runs_tally entries, exits;
	bool entered_by_call; /* if so, `entries` does not count the calls */
	uint64_t samples;
};

struct flow {
	struct site start;
	bool disassembled;
	struct instructions instructions;
	struct instruction_counts *counts; /* one for each instruction */
	struct flow_block *blocks;
	struct flow_edge *edges;
	struct dict inferred_jumps; /* a list of jump_runs */
	struct flow_loop *loops;    /* outer loops first; find_loops fills them in */
	size_t block_count, edge_count, loop_count;
};

void flow_clear(struct flow *flow);
#define AUTO_FLOW __attribute__((cleanup(flow_clear)))

/* Builds a flow without the binary: its instructions are the points in [start, end). */
struct flow flow_observed(const struct code_index *code_index, struct site start, uint64_t end);

/*
 * Builds a function's flow from its disassembly, or as flow_observed if the code is not found. With
 * the code, it infers the counts that look-ahead's traces left out.
 */
struct flow flow_of_function(const struct code_index *code_index, const struct binary *binary,
			     const struct symbol *symbol);

/* Fills in the flow's loops. It finds none in a profile without ranges. */
void find_loops(struct flow *flow, const struct code_index *code_index);

/*
 * The mean trip count is iterations / visits. No record holds a long loop from entry to exit, but
 * all records together hold its edges in their true proportions. Both are weights, and `visits` is
 * 0 if none was seen.
 */
struct trips {
	uint64_t iterations;
	uint64_t visits;
};

struct trips loop_trips(const struct flow_loop *loop);

struct hot_loop {
	struct site key;
	struct location header;
	struct location test; /* the branch that repeats the loop, and has its source line */
	struct flow_loop loop;
	const struct point *first, *last; /* those of the function that it was found in */
};

/* Gives a dict of all the profile's loops, to clear. Only inferred loops need the binary. */
struct dict hot_loops(const struct code_index *code_index);

/* Makes again the flow, with its loops, that hot_loops found this one in. */
struct flow hot_loop_flow(const struct code_index *code_index, const struct hot_loop *hot);
