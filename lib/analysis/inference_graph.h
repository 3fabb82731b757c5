/* SPDX-License-Identifier: BSD-2-Clause */
/* The graph that inference works on: basic blocks, and every way from one to another. */
#pragma once

#include "lib/analysis/inference.h"

/* In the time that code takes, a taken branch counts as this many instructions. */
#define BRANCH_COST 8

struct node {
	uint32_t first, last; /* indices of instructions */
	uint32_t first_arc, arc_count;
	double measured; /* the most runs that traces give any of its instructions */
	uint64_t seen;   /* the raw count behind `measured` */
	uint64_t samples;

	double floor; /* the fewest runs that its samples, or a path through it, allow */
	double inflow;
	double runs;
};

struct arc {
	uint32_t from, to; /* nodes; `to` is NO_ROW for a jump out of the function */
	bool taken;
	double ranged;   /* its runs by the ranges, which are comparable among a node's arcs */
	double measured; /* its runs by the edges, which is at least as many */
	double probability;

	double floor;
	double ceiling; /* the most runs that the samples leave time for */
	double runs;
};

struct graph {
	struct node *nodes; /* in the order of the code, so the first is the function's entry */
	struct arc *arcs;
	size_t node_count, arc_count;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `arc` is being declared */
#define FOR_EACH_ARC(arc, graph, node)                                                             \
	for (struct arc *arc = (graph)->arcs + (node)->first_arc;                                  \
	     arc < (graph)->arcs + (node)->first_arc + (node)->arc_count; arc++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Builds the graph, with what was measured and each arc's probability. There must be some code. */
struct graph graph_of(const struct function_evidence *evidence);
void graph_clear(struct graph *graph);
#define AUTO_GRAPH __attribute__((cleanup(graph_clear)))

static inline double node_cost(const struct node *node)
{
	return node->last - node->first + 1 + BRANCH_COST;
}
