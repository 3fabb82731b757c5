/* SPDX-License-Identifier: BSD-2-Clause */
#include <math.h>

#include "lib/analysis/inference_graph.h"

/* Code is in a shadow if it must have run over this many times as often as traces saw it. */
#define SHADOW_FACTOR 3

/* Less flow than this is not passed on, so that one run does not warm both ways of a branch. */
#define LEAST_FLOW 0.75

/* Each pass takes the flow once more around a loop. */
#define MAX_PASSES 64
#define SETTLED 0.005

/* Traces see a block too rarely to count it if it has this many samples for each sight. */
#define SAMPLES_PER_SIGHT 8

/* The usual cost of the code from one taken branch to the next, with that branch. */
#define RANGE_COST (8 + BRANCH_COST)

/* A profile with hardly any branches has no scale of its own for what a sample stands for. */
#define FEWEST_BRANCHES_PER_SAMPLE 0.25

/* A loop may be this many times as fast as usual code, and have missed this many samples by chance.
 */
#define FASTEST_LOOP 4
#define MISSED_SAMPLES 2

struct function_evidence function_evidence_new(const struct instructions *code,
					       const struct counters *totals)
{
	return (struct function_evidence){
		.code = code,
		.instructions = allocate(code->count + 1, sizeof(struct instruction_evidence)),
		.jumps = LIST_OF(struct jump_runs),
		.branches_per_sample = fmax((double)totals->count[COUNT_BRANCHES] /
						    (double)max(totals->count[COUNT_SAMPLES], 1),
					    FEWEST_BRANCHES_PER_SAMPLE),
	};
}

void function_evidence_clear(struct function_evidence *evidence)
{
	free(evidence->instructions);
	dict_clear(&evidence->jumps);
}

double evidence_falls(const struct function_evidence *evidence, size_t index)
{
	const struct instruction_evidence *known = &evidence->instructions[index];

	if (!is_call(evidence->code->items[index].type))
		return known->falls;
	return known->falls + fmin(known->taken, known[1].runs);
}

/* The block that they began in has their samples already. Each later one gets as many. */
void evidence_add_brief_traces(struct function_evidence *evidence, uint64_t start, uint64_t end,
			       uint64_t count)
{
	const struct instruction *code = evidence->code->items;

	for (size_t i = instructions_from(evidence->code, start) + 1;
	     i < evidence->code->count && code[i].offset <= end; i++)
		if (ends_block(&code[i - 1]))
			evidence->instructions[i].samples += count;
}

void inference_clear(struct inference *inference)
{
	free(inference->instructions);
	dict_clear(&inference->jumps);
}

static bool is_shadowed(double seen, double runs)
{
	return runs > SHADOW_FACTOR * seen;
}

static double known_runs(const struct arc *arc)
{
	return fmax(arc->ranged, arc->floor);
}

/* Slow code has few runs for its samples, so the more samples an arc leads to, the less will do. */
static double least_flow(const struct graph *graph, const struct arc *arc)
{
	return LEAST_FLOW / (double)(arc->to == NO_ROW ? 1 : max(graph->nodes[arc->to].samples, 1));
}

static void raise_arc(struct graph *graph, struct arc *arc, double runs)
{
	if (runs <= arc->runs)
		return;
	if (arc->to != NO_ROW)
		graph->nodes[arc->to].inflow += runs - arc->runs;
	arc->runs = runs;
}

/* Divides the flow that was not seen to leave a node. What a loop has no time for leaves the loop.
 */
static void divide(struct graph *graph, const struct node *node, double unseen)
{
	double excess = 0, ways_on = 0;

	FOR_EACH_ARC(arc, graph, node) {
		double share = unseen * arc->probability;

		excess += share - fmin(share, fmax(arc->ceiling - known_runs(arc), 0));
		ways_on += isinf(arc->ceiling) && arc->to != NO_ROW;
	}
	FOR_EACH_ARC(arc, graph, node) {
		double share = unseen * arc->probability;

		if (isinf(arc->ceiling) && arc->to != NO_ROW)
			share += excess / ways_on;
		share = fmin(share, arc->ceiling - known_runs(arc));
		raise_arc(graph, arc,
			  known_runs(arc) + (share >= least_flow(graph, arc) ? share : 0));
	}
}

static double ranged_exits(const struct graph *graph, const struct node *node)
{
	double runs = 0;

	FOR_EACH_ARC(arc, graph, node)
		runs += arc->ranged;
	return runs;
}

static void pass_on(struct graph *graph, struct node *node)
{
	double seen = ranged_exits(graph, node), known = 0;

	node->runs = is_shadowed(node->measured, node->inflow) ? node->inflow : node->measured;
	node->runs = fmax(node->runs, node->floor);
	FOR_EACH_ARC(arc, graph, node)
		known += known_runs(arc);
	divide(graph, node, is_shadowed(seen, node->runs) ? fmax(node->runs - known, 0) : 0);
}

/* Every loop has an arc that leads backward. The samples between its ends bound its runs. */
static void find_ceilings(struct graph *graph, double branches_per_sample)
{
	AUTO_FREE double *before = allocate(graph->node_count + 1, sizeof(*before));

	for (size_t i = 0; i < graph->node_count; i++)
		before[i + 1] = before[i] + (double)graph->nodes[i].samples;
	for (struct arc *arc = graph->arcs; arc < graph->arcs + graph->arc_count; arc++) {
		double samples, cost;

		arc->ceiling = INFINITY;
		if (arc->to > arc->from)
			continue;
		samples = before[arc->from + 1] - before[arc->to] + MISSED_SAMPLES;
		cost = fmax(node_cost(&graph->nodes[arc->from]), node_cost(&graph->nodes[arc->to]));
		arc->ceiling =
			fmax(samples * FASTEST_LOOP * branches_per_sample * RANGE_COST / cost, 1);
	}
}

static void start_flow(struct graph *graph, double entries)
{
	graph->nodes[0].inflow = entries;
	for (struct arc *arc = graph->arcs; arc < graph->arcs + graph->arc_count; arc++)
		raise_arc(graph, arc, arc->measured);
}

static void settle(struct graph *graph)
{
	bool grew = true;

	for (int pass = 0; grew && pass < MAX_PASSES; pass++) {
		grew = false;
		for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count;
		     node++) {
			double before = node->runs;

			pass_on(graph, node);
			grew |= node->runs > before * (1 + SETTLED);
		}
	}
}

/*
 * Gives runs to the nodes whose samples neither traces nor flow explain. Many samples stand for the
 * runs that fit into their time. A few may be of slow code, and each proves only one run.
 */
static void count_samples(struct graph *graph, double branches_per_sample)
{
	for (struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
		double samples = (double)node->samples;
		double by_time = branches_per_sample * RANGE_COST / node_cost(node);
		double runs = fmax(samples * fmin(by_time, samples), 1);

		if (node->runs < fmin(samples, runs) &&
		    (double)node->seen * SAMPLES_PER_SIGHT < samples)
			node->runs = node->floor = runs;
	}
}

/* The shortest way to a node from one that ran. */
struct way {
	uint32_t arc; /* its last arc, or NO_ROW if there is no way */
	uint32_t length;
	double runs; /* of the node that it begins at */
};

static bool is_origin(const struct graph *graph, uint32_t node)
{
	return node == 0 || graph->nodes[node].runs > 0;
}

/* Searches breadth first from all nodes that ran. Of two ways as short, the busier one wins. */
static struct way *find_ways(const struct graph *graph)
{
	struct way *ways = allocate(graph->node_count, sizeof(*ways));
	AUTO_FREE uint32_t *queue = allocate(graph->node_count, sizeof(*queue));
	size_t queued = 0;

	for (uint32_t i = 0; i < graph->node_count; i++) {
		ways[i].arc = NO_ROW;
		if (is_origin(graph, i))
			queue[queued++] = i;
	}
	for (size_t next = 0; next < queued; next++) {
		uint32_t from = queue[next];
		struct way way = ways[from];

		if (is_origin(graph, from))
			way = (struct way){ .runs = fmax(graph->nodes[from].runs, 1) };
		way.length++;
		FOR_EACH_ARC(arc, graph, &graph->nodes[from]) {
			struct way *best;

			if (arc->to == NO_ROW || arc->to == from)
				continue;
			best = &ways[arc->to];
			way.arc = arc - graph->arcs;
			if (best->arc == NO_ROW && !is_origin(graph, arc->to))
				queue[queued++] = arc->to;
			if (best->arc == NO_ROW ||
			    (best->length == way.length && best->runs < way.runs))
				*best = way;
		}
	}
	return ways;
}

/* Leads flow to each node that ran, but that neither a range nor any flow enters. */
static void connect(struct graph *graph, const struct function_evidence *evidence)
{
	AUTO_FREE struct way *ways = find_ways(graph);

	for (uint32_t i = 1; i < graph->node_count; i++) {
		const struct node *node = &graph->nodes[i];
		double runs = fmin(node->runs, ways[i].runs);

		if (!(runs > 0) || node->inflow > 0 || evidence->instructions[node->first].runs > 0)
			continue;
		for (uint32_t at = i, left = ways[i].length; left > 0; left--) {
			struct arc *arc = &graph->arcs[ways[at].arc];

			at = arc->from;
			arc->floor = fmax(arc->floor, runs);
			if (graph->nodes[at].runs == 0)
				graph->nodes[at].floor = fmax(graph->nodes[at].floor, runs);
		}
	}
}

static void describe_node(struct inference *inference, const struct function_evidence *evidence,
			  const struct graph *graph, const struct node *node)
{
	struct inferred_instruction *last = &inference->instructions[node->last];
	bool lacks_outcomes = is_shadowed(ranged_exits(graph, node), node->runs);

	for (uint32_t i = node->first; i <= node->last; i++)
		if (is_shadowed(evidence->instructions[i].runs, node->runs))
			inference->instructions[i].runs = node->runs;
	last->ends_block = true;

	FOR_EACH_ARC(arc, graph, node) {
		uint32_t to = arc->to == NO_ROW ? NO_ROW : graph->nodes[arc->to].first;

		if (arc->runs <= arc->measured && !(arc->runs > arc->ranged && lacks_outcomes))
			continue;
		if (arc->taken)
			*(struct jump_runs *)dict_append(&inference->jumps) =
				(struct jump_runs){ node->last, to, arc->runs };
		else
			last->falls = arc->runs;
	}
}

struct inference infer_runs(const struct function_evidence *evidence)
{
	struct inference inference = { allocate(evidence->code->count + 1,
						sizeof(*inference.instructions)),
				       LIST_OF(struct jump_runs) };
	AUTO_GRAPH struct graph graph = { 0 };

	if (!evidence->code->count)
		return inference;

	graph = graph_of(evidence);
	find_ceilings(&graph, evidence->branches_per_sample);
	start_flow(&graph, evidence->entries);
	settle(&graph);
	count_samples(&graph, evidence->branches_per_sample);
	connect(&graph, evidence);
	settle(&graph);
	for (size_t i = 0; i < graph.node_count; i++)
		describe_node(&inference, evidence, &graph, &graph.nodes[i]);
	if (inference.instructions[0].runs > 0)
		inference.entries = fmax(graph.nodes[0].runs - graph.nodes[0].inflow, 0);
	return inference;
}
