/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/inference_graph.h"

#include <math.h>

/* The guess from samples counts as this many outcomes, and as none beside enough real ones. */
#define GUESS_OUTCOMES 2
#define ENOUGH_OUTCOMES 30

/* How often heat is passed backward. Each pass takes it over one more backward jump. */
#define HEAT_PASSES 4

struct builder {
	const struct function_evidence *evidence;
	const struct instruction *code;
	struct graph graph;
	uint32_t *nodes_of; /* by instruction */
	bool *is_target;    /* by instruction: whether a jump is known to lead there */
	uint32_t next_jump;
};

void graph_clear(struct graph *graph)
{
	free(graph->nodes);
	free(graph->arcs);
}

static uint32_t direct_target(const struct builder *builder, const struct instruction *instruction)
{
	return instruction->has_target
		       ? instructions_find(builder->evidence->code, instruction->target)
		       : NO_ROW;
}

static void find_targets(struct builder *builder)
{
	for (size_t i = 0; i < builder->evidence->code->count; i++) {
		uint32_t target = direct_target(builder, &builder->code[i]);

		if (target != NO_ROW && is_jump(builder->code[i].type))
			builder->is_target[target] = true;
	}
	FOR_EACH(const struct jump_runs, jump, &builder->evidence->jumps)
		if (jump->to != NO_ROW)
			builder->is_target[jump->to] = true;
}

/* Whether the node is only the filler that aligns the code after a jump or a return. */
static bool is_padding(const struct builder *builder, const struct node *node)
{
	return node->first && builder->code[node->first - 1].stops &&
	       !builder->is_target[node->first] && builder->code[node->first].does_nothing;
}

static void find_nodes(struct builder *builder)
{
	struct graph *graph = &builder->graph;
	struct node *node = NULL;

	for (uint32_t i = 0; i < builder->evidence->code->count; i++) {
		const struct instruction_evidence *known = &builder->evidence->instructions[i];

		if (!node || builder->is_target[i] || ends_block(&builder->code[i - 1]) ||
		    (!builder->code[i].does_nothing && is_padding(builder, node))) {
			node = APPEND(graph->nodes, graph->node_count);
			*node = (struct node){ .first = i };
		}
		node->last = i;
		node->measured = fmax(node->measured, fmax(known->runs, known->departures));
		node->seen = max(node->seen, known->seen);
		node->samples += known->samples;
		builder->nodes_of[i] = graph->node_count - 1;
	}
}

static struct arc *add_arc(struct builder *builder, uint32_t from, uint32_t target, bool taken)
{
	struct arc *arc = APPEND(builder->graph.arcs, builder->graph.arc_count);

	*arc = (struct arc){ from, target == NO_ROW ? NO_ROW : builder->nodes_of[target], taken };
	builder->graph.nodes[from].arc_count++;
	return arc;
}

static void add_seen_jumps(struct builder *builder, uint32_t from)
{
	const struct dict *jumps = &builder->evidence->jumps;
	uint32_t last = builder->graph.nodes[from].last;
	const struct instruction_evidence *known = &builder->evidence->instructions[last];

	for (; builder->next_jump < jumps->count; builder->next_jump++) {
		const struct jump_runs *jump = dict_row(jumps, builder->next_jump);
		struct arc *arc;

		if (jump->from > last)
			break;
		if (jump->from < last || !(jump->runs > 0))
			continue;
		arc = add_arc(builder, from, jump->to, true);
		arc->measured = jump->runs;
		arc->ranged = jump->runs * fmin(known->taken / known->departures, 1);
	}
}

/* Whether a node ran, though no code is known to lead there. */
static bool is_orphan(const struct builder *builder, const struct node *node)
{
	if (!node->first || !(node->samples || node->seen) || builder->is_target[node->first] ||
	    builder->evidence->instructions[node->first].runs > 0)
		return false;
	return builder->code[node->first - 1].stops || is_padding(builder, node - 1);
}

/* The code does not say where a table's jump leads. It is taken to lead to the orphans after it. */
static void add_table_jumps(struct builder *builder, uint32_t from)
{
	const struct graph *graph = &builder->graph;

	for (uint32_t i = from + 1; i < graph->node_count; i++) {
		if (is_orphan(builder, &graph->nodes[i]))
			add_arc(builder, from, graph->nodes[i].first, true);
		if (builder->code[graph->nodes[i].last].type == BRANCH_INDIRECT_JUMP)
			break;
	}
}

static void add_fall(struct builder *builder, uint32_t from)
{
	uint32_t last = builder->graph.nodes[from].last;
	struct arc *arc = add_arc(builder, from, last + 1, false);

	arc->measured = arc->ranged = evidence_falls(builder->evidence, last);
}

static void find_arcs(struct builder *builder)
{
	for (uint32_t i = 0; i < builder->graph.node_count; i++) {
		struct node *node = &builder->graph.nodes[i];
		const struct instruction *last = &builder->code[node->last];

		node->first_arc = builder->graph.arc_count;
		if (is_jump(last->type))
			add_seen_jumps(builder, i);
		if (is_jump(last->type) && last->has_target && !node->arc_count)
			add_arc(builder, i, direct_target(builder, last), true);
		if (last->type == BRANCH_INDIRECT_JUMP)
			add_table_jumps(builder, i);
		if (!last->stops && i + 1 < builder->graph.node_count)
			add_fall(builder, i);
	}
}

/*
 * Gives each node's samples for a unit of its cost, to free. A short block can run often and have
 * no sample, so one that leads to sampled code gets the heat at which that is still likely.
 */
static double *find_heat(const struct graph *graph)
{
	double *heat = allocate(graph->node_count, sizeof(*heat));

	for (int pass = 0; pass < HEAT_PASSES; pass++) {
		for (size_t i = graph->node_count; i-- > 0;) {
			const struct node *node = &graph->nodes[i];
			double samples = (double)(node->samples ?: node->seen > 0), ahead = 0;

			FOR_EACH_ARC(arc, graph, node)
				ahead = arc->to == NO_ROW ? ahead : fmax(ahead, heat[arc->to]);
			heat[i] = samples > 0 ? samples / node_cost(node)
					      : ahead / (1 + 2 * ahead * node_cost(node));
		}
	}
	return heat;
}

/*
 * Samples gather where the CPU stalls, and so exaggerate how much more one block runs than another.
 * The root tempers that. Where nothing has heat, every way within the function is as likely.
 */
static double guess_of(const struct arc *arc, const double *heat)
{
	const double least = 1e-9;

	return arc->to == NO_ROW ? least * least : sqrt(heat[arc->to]) + least;
}

static void find_probabilities(const struct builder *builder, const struct node *node,
			       const double *heat)
{
	const struct instruction_evidence *known = &builder->evidence->instructions[node->last];
	bool is_table = builder->code[node->last].type == BRANCH_INDIRECT_JUMP;
	double outcomes = (double)known->outcomes, seen = 0, guessed = 0, trust;

	/* An indirect jump is always taken, so each of its edges is an outcome. */
	FOR_EACH_ARC(arc, &builder->graph, node) {
		seen += is_table ? arc->measured : arc->ranged;
		guessed += guess_of(arc, heat);
	}
	if (is_table && known->runs > 0)
		outcomes = (double)known->seen * fmin(known->departures / known->runs, 1);
	else if (is_table)
		outcomes = (double)known->seen;
	trust = outcomes >= ENOUGH_OUTCOMES ? 1 : outcomes / (outcomes + GUESS_OUTCOMES);

	FOR_EACH_ARC(arc, &builder->graph, node) {
		arc->probability = guess_of(arc, heat) / guessed;
		if (seen > 0)
			arc->probability +=
				trust * ((is_table ? arc->measured : arc->ranged) / seen -
					 arc->probability);
	}
}

struct graph graph_of(const struct function_evidence *evidence)
{
	AUTO_FREE uint32_t *nodes_of = allocate(evidence->code->count, sizeof(*nodes_of));
	AUTO_FREE bool *is_target = allocate(evidence->code->count, sizeof(*is_target));
	struct builder builder = { evidence, evidence->code->items, .nodes_of = nodes_of,
				   .is_target = is_target };
	AUTO_FREE double *heat = NULL;

	find_targets(&builder);
	find_nodes(&builder);
	find_arcs(&builder);
	heat = find_heat(&builder.graph);
	for (size_t i = 0; i < builder.graph.node_count; i++)
		find_probabilities(&builder, &builder.graph.nodes[i], heat);
	return builder.graph;
}
