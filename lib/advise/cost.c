/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/advise/cost.h"

#include <math.h>

#include "lib/analysis/weight.h"
#include "lookahead.h"

/* An interrupt lands after the instruction that stalled, so a landing is about three of them. */
#define LANDING_BYTES 12
#define MAX_LANDING_POINTS 32

#define BRANCH_BYTES 4 /* the usual length of a branch instruction */

/* Any instruction that runs has this claim on the samples that follow it. */
#define INSTRUCTION_CYCLES 0.5

/*
 * Traces are too short to foresee what happens once in some dozens of runs, such as a loop's exit,
 * though a CPU may foresee it. So a low estimate counts only if the samples confirm enough of it.
 */
#define DOUBTFUL_RATE 0.05
#define CONFIRMING_SHARE 0.4

#define MAX_INSTRUCTIONS_PER_CYCLE 8

/* Without ranges, this much code is taken to run from one taken branch to the next. */
#define USUAL_RANGE_BYTES 40

static const struct point *point_at(const struct cost_model *model, uint32_t number)
{
	return coverage_point(&model->code_index->coverage, number);
}

static double times_run(const struct cost_model *model, uint32_t point)
{
	return (double)outcomes_weight(point_at(model, point)->outcomes);
}

/* The points after one outcome of a branch, each with the share of its runs that get there. */
struct landing {
	struct {
		uint32_t point;
		double share;
	} items[MAX_LANDING_POINTS];
	size_t count;
};

static void landing_add(struct landing *landing, uint32_t point, double share)
{
	if (landing->count == MAX_LANDING_POINTS)
		return;
	landing->items[landing->count].point = point;
	landing->items[landing->count++].share = share;
}

/* A branch within the landing moves the rest of it to that branch's usual target. */
static struct landing landing_from(const struct cost_model *model, uint32_t first, struct site last)
{
	const struct code_index *code_index = model->code_index;
	struct landing landing = { .count = 0 };
	double share = 1;

	for (uint32_t i = first; i < code_index->coverage.points.count && share > 0; i++) {
		const struct point *point = point_at(model, i);
		struct departures departures;
		double passed;

		if (compare_sites(&point->site, &last) > 0)
			break;
		landing_add(&landing, i, share);
		if (!point->outcomes.taken_weight)
			continue;
		passed = times_passed(model, i) / times_run(model, i);
		departures = code_index_departures(code_index, &point->site);
		if (departures.count)
			landing_add(&landing, target_point(model, departures.items),
				    share * (1 - passed));
		share *= passed;
	}
	return landing;
}

static struct landing landing_of_edge(const struct cost_model *model, const struct hot_branch *edge)
{
	return landing_from(model, target_point(model, edge),
			    site_moved(edge->key.to, edge->key.to.offset + LANDING_BYTES));
}

/* The outcomes of a branch are numbered as its departures are, and the last is to fall through. */
static struct landing landing_of_outcome(const struct cost_model *model,
					 const struct branch_cost *branch, size_t outcome)
{
	if (outcome < branch->departures.count)
		return landing_of_edge(model, &branch->departures.items[outcome]);
	return landing_from(
		model, branch->point + 1,
		site_moved(branch->site, branch->site.offset + BRANCH_BYTES + LANDING_BYTES));
}

static void claim(struct cost_model *model, const struct landing *landing, double cycles)
{
	for (size_t i = 0; i < landing->count; i++)
		model->claims[landing->items[i].point] += cycles * landing->items[i].share;
}

double time_at_point(const struct cost_model *model, uint32_t point, double cycles)
{
	uint64_t samples = point_at(model, point)->samples;

	if (!samples || cycles <= 0)
		return 0;
	return (double)samples / (double)model->code_index->totals.count[COUNT_SAMPLES] * cycles /
	       fmax(model->claims[point], cycles);
}

double time_at_target(const struct cost_model *model, const struct hot_branch *branch,
		      double cycles)
{
	struct landing landing = landing_of_edge(model, branch);
	double time = 0;

	for (size_t i = 0; i < landing.count; i++)
		time += time_at_point(model, landing.items[i].point,
				      cycles * landing.items[i].share);
	return time;
}

double lowest_estimate(const struct cost_model *model, struct cost_estimates estimates)
{
	const struct code_index *code_index = model->code_index;
	double all_time = (double)code_index->totals.count[COUNT_SAMPLES] * FULL_WEIGHT;
	double cost = fmin(estimates.modelled, estimates.sampled);
	double bound = estimates.cycles * MAX_INSTRUCTIONS_PER_CYCLE / all_time;

	if (model->basis != TIME_SAMPLED)
		return estimates.modelled;
	if (!code_index_has(code_index, HAS_ESTIMATES) || cost <= bound)
		return cost;

	/* The rest of the stall is a wait for memory, behind which the CPU hides as much of this.
	 */
	return bound * bound / cost;
}

/* Frequent outcomes occur more, and rare ones are more often a surprise when they do occur. */
static double surprise_of(const struct branch_cost *branch, size_t outcome)
{
	double times = outcome < branch->departures.count
			       ? times_taken(&branch->departures.items[outcome])
			       : branch->not_taken;
	double share = times / (branch->taken + branch->not_taken);

	return share * (1 - share) * (1 - share);
}

typedef void landing_visitor(struct cost_model *model, struct branch_cost *branch,
			     const struct landing *landing, double cycles);

/* Divides a branch's mispredictions among its outcomes, and visits the landing of each. */
static void visit_landings(struct cost_model *model, struct branch_cost *branch,
			   landing_visitor *visit)
{
	size_t outcomes = branch->departures.count + (branch->not_taken > 0);
	double surprise = 0;

	if (branch->mispredictions <= 0)
		return;
	for (size_t i = 0; i < outcomes; i++)
		surprise += surprise_of(branch, i);
	for (size_t i = 0; i < outcomes; i++) {
		struct landing landing = landing_of_outcome(model, branch, i);
		double share = surprise > 0 ? surprise_of(branch, i) / surprise : 1;

		visit(model, branch, &landing,
		      share * branch->mispredictions * MISPREDICTION_CYCLES);
	}
}

static void claim_landing(struct cost_model *model, struct branch_cost *branch,
			  const struct landing *landing, double cycles)
{
	(void)branch;
	claim(model, landing, cycles);
}

static void collect_landing(struct cost_model *model, struct branch_cost *branch,
			    const struct landing *landing, double cycles)
{
	for (size_t i = 0; i < landing->count; i++) {
		uint32_t point = landing->items[i].point;
		double time = time_at_point(model, point, cycles * landing->items[i].share);

		branch->landing_time += time;
		if (model->function_of[point] != model->function_of[branch->point])
			branch->time_elsewhere += time;
	}
}

static void share_out_samples(struct cost_model *model)
{
	const struct code_index *code_index = model->code_index;

	model->claims = allocate(code_index->coverage.points.count + 1, sizeof(*model->claims));
	for (uint32_t i = 0; i < code_index->coverage.points.count; i++)
		model->claims[i] = times_run(model, i) * INSTRUCTION_CYCLES;
	FOR_EACH(const struct hot_branch, edge, &code_index->branches) {
		struct landing landing = landing_of_edge(model, edge);

		claim(model, &landing, times_taken(edge) * TAKEN_CYCLES);
	}
	FOR_EACH(struct branch_cost, branch, &model->branches)
		visit_landings(model, branch, claim_landing);
	FOR_EACH(struct branch_cost, branch, &model->branches)
		visit_landings(model, branch, collect_landing);
}

double misprediction_time(const struct cost_model *model, const struct branch_cost *branch)
{
	const struct function_cost *function = function_at(model, branch->point);
	double penalty = model->timed_penalty ?: MISPREDICTION_CYCLES;
	double share = fmin(branch->mispredictions * penalty / function->cycles, 1);
	double time = function->time + (model->basis == TIME_SAMPLED ? branch->time_elsewhere : 0);
	double sampled = branch->landing_time * STALL_PER_LANDING;

	if (model->timed_penalty)
		return time * share;
	if (branch->estimated && branch->rate < DOUBTFUL_RATE &&
	    sampled < CONFIRMING_SHARE * time * share)
		return 0;
	return lowest_estimate(model, (struct cost_estimates){ branch->mispredictions * penalty,
							       time * share, sampled });
}

static void find_functions(struct cost_model *model)
{
	const struct profile *profile = model->code_index->profile;
	uint32_t count = model->code_index->coverage.points.count;
	struct function_cost *function = NULL;
	struct location location = { 0 };

	model->function_of = allocate(count + 1, sizeof(*model->function_of));
	for (uint32_t i = 0; i < count; i++) {
		const struct point *point = point_at(model, i);

		profile_relocate(profile, dict_row(&profile->processes, point->process),
				 point->place, &location);
		if (!function || location.symbol != function->symbol ||
		    !sites_share_space(&point->site, &point[-1].site)) {
			function = dict_append(&model->functions);
			*function = (struct function_cost){ .first_point = i,
							    .binary = location.binary,
							    .symbol = location.symbol };
		}
		function->end_point = i + 1;
		model->function_of[i] = model->functions.count - 1;
	}
}

static void find_branches(struct cost_model *model)
{
	const struct code_index *code_index = model->code_index;

	for (uint32_t next = 0; next < code_index->branches.count;) {
		const struct hot_branch *first = dict_row(&code_index->branches, next);
		struct branch_cost *branch = dict_append(&model->branches);
		struct function_cost *function;

		branch->site = first->key.from;
		branch->departures = code_index_next_departures(code_index, &branch->site, &next);
		branch->point = source_point(model, first);
		for (size_t i = 0; i < branch->departures.count; i++)
			branch->taken += times_taken(&first[i]);
		branch->not_taken = times_passed(model, branch->point);

		function = function_at(model, branch->point);
		if (!function->end_branch)
			function->first_branch = model->branches.count - 1;
		function->end_branch = model->branches.count;
	}
}

static void count_calls(struct cost_model *model)
{
	FOR_EACH(const struct hot_branch, edge, &model->code_index->branches) {
		struct function_cost *callee = function_at(model, target_point(model, edge));

		if (callee->symbol && callee->symbol->offset == edge->key.to.offset &&
		    branch_enters_function(model->code_index, edge))
			callee->calls += times_taken(edge);
	}
}

static void add_up_function(const struct cost_model *model, struct function_cost *function)
{
	double mispredictions = 0, timed_cycles = 0;

	for (uint32_t i = function->first_branch; i < function->end_branch; i++) {
		const struct branch_cost *branch = dict_row(&model->branches, i);
		const struct edge_counts *sum = &branch->departures.sum;

		function->taken += branch->taken;
		mispredictions += branch->mispredictions;
		if (sum->timed)
			timed_cycles += branch->taken * (double)sum->cycles / (double)sum->timed;
	}

	function->bytes =
		function->taken *
		(code_index_has(model->code_index, HAS_RANGES) ? BRANCH_BYTES : USUAL_RANGE_BYTES);
	for (uint32_t i = function->first_point; i < function->end_point; i++) {
		const struct point *point = point_at(model, i);

		function->time += (double)point->samples;
		if (i + 1 < function->end_point)
			function->bytes += times_passed(model, i) *
					   (double)(point[1].site.offset - point->site.offset);
	}

	function->cycles = model->timed_penalty && timed_cycles > 0
				   ? timed_cycles
				   : function->bytes * CYCLES_PER_BYTE +
					     function->taken * TAKEN_CYCLES +
					     mispredictions * MISPREDICTION_CYCLES;
}

static void add_up_functions(struct cost_model *model)
{
	double samples = (double)model->code_index->totals.count[COUNT_SAMPLES], cycles = 0;

	FOR_EACH(struct function_cost, function, &model->functions) {
		add_up_function(model, function);
		cycles += function->cycles;
	}
	FOR_EACH(struct function_cost, function, &model->functions)
		function->time = model->basis == TIME_SAMPLED ? function->time / fmax(samples, 1)
							      : function->cycles / fmax(cycles, 1);
}

static bool samples_follow_time(const struct selection *selection)
{
	for (size_t i = 0; i < selection->parts.count; i++) {
		const struct profile *part = selection->parts.items[i];

		if (profile_totals(part).count[COUNT_SAMPLES] &&
		    part->window.sampling_config.mode ==
			    selection->sum->window.sampling_config.mode &&
		    !sampling_config_follows_time(&part->window.sampling_config))
			return false;
	}
	return true;
}

struct cost_model cost_model_of(const struct selection *selection,
				const struct code_index *code_index)
{
	struct cost_model model = {
		.code_index = code_index,
		.functions = LIST_OF(struct function_cost),
		.branches = LIST_OF(struct branch_cost),
	};

	if (code_index_has(code_index, HAS_CYCLES | HAS_PREDICTIONS | HAS_RANGES))
		model.timed_penalty = measure_penalty(code_index->profile);
	model.basis = samples_follow_time(selection) ? TIME_SAMPLED
		      : model.timed_penalty          ? TIME_RECORDED
						     : TIME_MODELLED;

	find_functions(&model);
	find_branches(&model);
	count_calls(&model);
	add_misprediction_rates(&model);
	add_up_functions(&model);
	share_out_samples(&model);
	return model;
}

void cost_model_clear(struct cost_model *model)
{
	dict_clear(&model->functions);
	dict_clear(&model->branches);
	free_pointer(&model->function_of);
	free_pointer(&model->claims);
}
