/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the branches that cost time by being mispredicted, and tells their kinds apart. */
#include "lib/advise/finders.h"

/* A loop with more trips than this is not short, and its exit is a branch like any other. */
#define MAX_SHORT_TRIPS 64

/* Code of up to this size is cheaper to run every time than to branch around. */
#define MAX_SHORT_SIDE_BYTES 32

static bool is_in_loop(const struct flow *flow, uint32_t block, uint32_t loop)
{
	uint32_t around = block == NO_ROW ? NO_ROW : flow->blocks[block].loop;

	while (around != NO_ROW && around != loop)
		around = flow->loops[around].parent;
	return around != NO_ROW;
}

static const struct flow_block *block_of(const struct flow *flow, const struct branch_cost *branch)
{
	size_t index = instructions_from(&flow->instructions, branch->site.offset);

	return &flow->blocks[flow->counts[index].block];
}

/*
 * A long loop is never seen to be entered, so its first block is taken for its header. Compilers
 * often put one side of an `if` there, and then the other side looks like a loop within it.
 */
static bool is_guessed_header(const struct flow *flow, uint32_t loop, uint32_t block)
{
	return loop != NO_ROW && flow->loops[loop].header == block &&
	       !flow->loops[loop].entries.count;
}

/* Gives the mean trips of the loop that the branch ends, if it is that loop's main exit; else 0. */
static double trips_before_exit(const struct flow *flow, const struct flow_block *block)
{
	const struct flow_loop *loop = block->loop == NO_ROW ? NULL : &flow->loops[block->loop];
	uint64_t exits = 0;
	struct trips trips;

	if (!loop)
		return 0;
	for (uint32_t i = block->first_edge; i < block->first_edge + block->edge_count; i++) {
		uint32_t target = flow->edges[i].reaches;

		if (!is_in_loop(flow, target, block->loop) &&
		    !is_guessed_header(flow, loop->parent, target))
			exits += flow->edges[i].runs.weight;
	}

	trips = loop_trips(loop);
	if (!trips.visits || 2 * exits <= loop->exits.weight)
		return 0;
	return (double)trips.iterations / (double)trips.visits;
}

/* Gives the block that follows a side of a branch, if that side is short and only computes. */
static uint32_t after_short_side(const struct flow *flow, uint32_t side)
{
	const struct flow_block *block = side == NO_ROW ? NULL : &flow->blocks[side];
	const struct instruction *instructions = flow->instructions.items;

	if (!block || block->edge_count != 1 ||
	    instructions[block->last].offset - instructions[block->first].offset >
		    MAX_SHORT_SIDE_BYTES)
		return NO_ROW;
	for (uint32_t i = block->first; i <= block->last; i++)
		if (is_call(instructions[i].type))
			return NO_ROW;
	return flow->edges[block->first_edge].to;
}

static bool has_short_sides(const struct flow *flow, const struct flow_block *block)
{
	const struct flow_edge *sides = &flow->edges[block->first_edge];
	uint32_t first, second;

	if (block->edge_count != 2)
		return false;
	first = after_short_side(flow, sides[0].to);
	second = after_short_side(flow, sides[1].to);
	return (first != NO_ROW && (first == second || first == sides[1].to)) ||
	       (second != NO_ROW && second == sides[0].to);
}

static void describe_conditional(const struct flow *flow, const struct branch_cost *branch,
				 struct finding *finding)
{
	const struct flow_block *block = block_of(flow, branch);
	double trips = trips_before_exit(flow, block);

	finding->taken_rate = branch->taken / (branch->taken + branch->not_taken);
	if (trips > 0 && trips <= MAX_SHORT_TRIPS) {
		finding->kind = FINDING_SHORT_LOOP;
		finding->trips = trips;
	} else {
		finding->kind = FINDING_UNPREDICTABLE_BRANCH;
		finding->sides_are_short = has_short_sides(flow, block);
	}
}

static bool is_indirect(const struct branch_cost *branch)
{
	enum branch_type type = branch->departures.items->type;

	return branch->departures.count > 1 &&
	       (type == BRANCH_INDIRECT_CALL || type == BRANCH_INDIRECT_JUMP);
}

/* A branch of unknown type with several targets may be a return. Hidden code is all one place. */
static bool can_be_judged(const struct cost_model *model, const struct branch_cost *branch)
{
	const struct hot_branch *usual = branch->departures.items;
	const struct process *process = branch_process(model->code_index->profile, usual);

	if (process_place(process, usual->from)->flags & PLACE_HIDDEN)
		return false;
	return is_indirect(branch) || is_conditional(usual->type) ||
	       (may_be_conditional(usual) && branch->departures.count == 1);
}

static void search_function(const struct cost_model *model, const struct function_cost *function,
			    double floor, struct dict *findings)
{
	AUTO_FLOW struct flow flow = { 0 };

	for (uint32_t i = function->first_branch; i < function->end_branch; i++) {
		const struct branch_cost *branch = dict_row(&model->branches, i);
		const struct hot_branch *usual = branch->departures.items;
		double cost = branch->unpredictable ? misprediction_time(model, branch) : 0;
		struct finding *finding;

		if (cost < floor || !can_be_judged(model, branch))
			continue;

		finding = dict_append(findings);
		*finding = (struct finding){
			.cost = cost,
			.branch = usual,
			.instructions = 1,
			.misprediction_rate = branch->rate,
			.rate_is_estimated = branch->estimated,
			.rate_is_of_taken = !branch->estimated && !is_indirect(branch),
		};
		if (is_indirect(branch)) {
			finding->kind = FINDING_UNPREDICTABLE_TARGET;
			finding->targets = branch->departures.count;
			finding->target_share = times_taken(usual) / branch->taken;
		} else if (code_index_has(model->code_index, HAS_RANGES)) {
			if (!flow.block_count) {
				flow = flow_of_cost(model, function);
				find_loops(&flow, model->code_index);
			}
			describe_conditional(&flow, branch, finding);
		}
	}
}

void find_unpredictable(const struct cost_model *model, double floor, struct dict *findings)
{
	FOR_EACH(const struct function_cost, function, &model->functions)
		search_function(model, function, floor, findings);
}
