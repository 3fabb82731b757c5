/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/estimate/estimates.h"

#include "lib/analysis/code_index.h"
#include "lib/base/text.h"
#include "lib/estimate/predictor.h"
#include "lib/profile/whole_traces.h"

/* The visits of one trace are alike, so a branch is also thin if they are in too few traces. */
#define THIN_BELOW_TRACES 10

/* A function gets no rate if its undecided executions come to this fraction of the scored ones. */
#define MAX_UNDECIDED 0.25

/* No real trace passes so many branches. The limit keeps the work on any file linear. */
#define MAX_VISITS_IN_TRACE 2048

/* Where an edge's ends lie among the branches: the number of the first at or after each. */
struct edge_ends {
	uint32_t from, to;
	bool is_predicted; /* `from` is the edge's own branch */
};

/* The visits of all branches. They are counted in one pass, and filled in by a second. */
struct visit_lists {
	struct visit *visits; /* NULL in the first pass */
	size_t *next;         /* by branch: its count, and then where its next visit goes */
};

static bool needs_prediction(enum branch_type type)
{
	return is_conditional(type) || type == BRANCH_INDIRECT_JUMP || type == BRANCH_INDIRECT_CALL;
}

static struct dict find_branches(const struct trace_index *index)
{
	struct dict branches = DICT_OF(struct estimated_branch);

	FOR_EACH(const struct traced_edge, edge, &index->edges) {
		if (needs_prediction(edge->type))
			*(struct estimated_branch *)dict_put(&branches, &edge->key.from) =
				(struct estimated_branch){ edge->key.from, edge->process,
							   edge->from, edge->type };
	}
	dict_sort(&branches, site_order);
	return branches;
}

static struct edge_ends *find_ends(const struct estimates *estimates)
{
	const struct dict *edges = &estimates->index.edges;
	struct edge_ends *ends = allocate(edges->count, sizeof(*ends));

	FOR_EACH(const struct traced_edge, edge, edges)
		ends[dict_number(edges, edge)] = (struct edge_ends){
			first_at_site(&estimates->branches, &edge->key.from),
			first_at_site(&estimates->branches, &edge->key.to),
			needs_prediction(edge->type),
		};
	return ends;
}

static void add_visit(struct visit_lists *lists, uint32_t branch, struct visit visit)
{
	if (lists->visits)
		lists->visits[lists->next[branch]] = visit;
	lists->next[branch]++;
}

/*
 * A conditional branch that a range passes over was not taken. A trace's first edge has no range
 * before it, and would count only taken branches, so it serves as context alone.
 */
static void add_trace(struct visit_lists *lists, const struct estimates *estimates,
		      const struct edge_ends *ends, uint32_t number)
{
	const struct estimated_branch *branches = estimates->branches.rows;
	const struct trace_index *index = &estimates->index;
	const struct indexed_trace *trace = trace_index_trace(index, number);
	size_t passed = 0;

	for (uint32_t age = 1; age < trace->length; age++) {
		uint32_t before = trace->edges[age - 1], edge = trace->edges[age];
		uint32_t position = position_of(number, age);

		if (!edges_have_range(trace_index_edge(index, before),
				      trace_index_edge(index, edge)))
			continue;
		passed += ends[edge].from - ends[before].to;
		if (passed > MAX_VISITS_IN_TRACE)
			return;
		for (uint32_t branch = ends[before].to; branch < ends[edge].from; branch++)
			if (is_conditional(branches[branch].type))
				add_visit(lists, branch, (struct visit){ position, NOT_TAKEN });
		if (ends[edge].is_predicted)
			add_visit(lists, ends[edge].from, (struct visit){ position, edge + 1 });
	}
}

/* Afterwards, `next` has the end of each branch's visits. The caller frees both arrays. */
static struct visit_lists list_visits(const struct estimates *estimates)
{
	AUTO_FREE struct edge_ends *ends = find_ends(estimates);
	struct visit_lists lists = { .next = allocate(estimates->branches.count, sizeof(size_t)) };
	size_t total = 0;

	for (uint32_t trace = 0; trace < estimates->index.traces.count; trace++)
		add_trace(&lists, estimates, ends, trace);
	for (uint32_t branch = 0; branch < estimates->branches.count; branch++) {
		size_t count = lists.next[branch];

		lists.next[branch] = total;
		total += count;
	}
	lists.visits = allocate(total, sizeof(*lists.visits));
	for (uint32_t trace = 0; trace < estimates->index.traces.count; trace++)
		add_trace(&lists, estimates, ends, trace);
	return lists;
}

static void estimate_branch(struct estimated_branch *branch, const struct trace_index *index,
			    struct predictor *predictor, const struct visit *visits, size_t count)
{
	struct miss_rate missed = predictor_score(predictor, visits, count);

	for (size_t i = 0; i < count; i++) {
		uint32_t trace = position_trace(visits[i].position);
		double weight = trace_index_trace(index, trace)->weight;

		branch->executions += weight;
		branch->taken += visits[i].outcome == NOT_TAKEN ? 0 : weight;
		branch->traces += !i || trace != position_trace(visits[i - 1].position);
	}
	branch->rate = missed.rate;
	branch->uncertainty = missed.uncertainty;
	branch->visits = count;
	branch->thin = branch->visits < THIN_BELOW || branch->traces < THIN_BELOW_TRACES;
}

static bool was_visited(void *row, void *context)
{
	(void)context;
	return ((const struct estimated_branch *)row)->visits;
}

static void estimate_branches(struct estimates *estimates)
{
	CLEANUP(predictor_free) struct predictor *predictor = predictor_new(&estimates->index);
	struct visit_lists lists = list_visits(estimates);
	size_t first = 0;

	FOR_EACH(struct estimated_branch, branch, &estimates->branches) {
		size_t end = lists.next[dict_number(&estimates->branches, branch)];

		if (end > first)
			estimate_branch(branch, &estimates->index, predictor, lists.visits + first,
					end - first);
		estimates->executions += branch->executions;
		estimates->mispredictions += estimated_mispredictions(branch);
		first = end;
	}
	free(lists.visits);
	free(lists.next);
	dict_filter(&estimates->branches, was_visited, NULL);

	FOR_EACH(struct estimated_branch, branch, &estimates->branches)
		if (branch->rate > 0)
			branch->share =
				estimated_mispredictions(branch) / estimates->mispredictions;
}

bool profile_needs_estimates(const struct profile *profile)
{
	struct counters totals = profile_totals(profile);
	bool has_traces = false;

	FOR_EACH(const struct process, process, &profile->processes)
		has_traces |= process->traces.count > 0;
	return (has_traces || profile->window.sampling_config.looks_ahead) &&
	       !totals.count[COUNT_MISPREDICTED] && !totals.count[COUNT_PREDICTED];
}

struct estimates *estimates_new(const struct profile *profile)
{
	struct estimates *estimates = NEW(struct estimates);

	*estimates = (struct estimates){ profile, trace_index_of(profile),
					 DICT_OF(struct estimated_branch) };
	if (estimates_are_known(estimates)) {
		estimates->branches = find_branches(&estimates->index);
		estimate_branches(estimates);
		estimates->undecided = undecided_branches(profile);
	}
	return estimates;
}

void estimates_free(struct estimates *estimates)
{
	if (!estimates)
		return;

	trace_index_clear(&estimates->index);
	dict_clear(&estimates->branches);
	dict_clear(&estimates->undecided);
	free(estimates);
}

/* Look-ahead began to weigh its steps when it began to keep whole traces. */
static bool predates_traces(const struct profile *profile)
{
	bool has_steps = false;

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct step, step, &process->steps)
			if (step->key.traits & TRAIT_WEIGHED)
				return false;
		has_steps |= process->steps.count > 0;
	}
	return has_steps;
}

#define REMEDY "record for longer or with --trace-every 1, or select a longer time"

char *estimates_why_unknown(const struct estimates *estimates)
{
	if (!estimates->index.traces.count && predates_traces(estimates->profile))
		return xstrdup(
			"the version that recorded this kept no whole traces; record it again");
	return xasprintf("there are too few traces (%" PRIu32 " of the %d needed); " REMEDY,
			 estimates->index.traces.count, ESTIMATES_NEED_TRACES);
}

char *estimates_shortage(const struct estimates *estimates)
{
	uint32_t traces = estimates->index.traces.count;
	AUTO_FREE char *why = NULL;

	if (traces >= ESTIMATES_WANT_TRACES ||
	    (!traces && !estimates->profile->window.sampling_config.looks_ahead))
		return NULL;
	if (estimates_are_known(estimates))
		return xasprintf("With only %" PRIu32
				 " traces, the estimates of all but the hottest branches "
				 "read high. For %s or more, " REMEDY ".",
				 traces, GROUPED(ESTIMATES_WANT_TRACES));
	why = estimates_why_unknown(estimates);
	return xasprintf("Mispredictions cannot be estimated, as %s.", why);
}

const struct estimated_branch *estimates_at(const struct estimates *estimates,
					    const struct site *site)
{
	return dict_get(&estimates->branches, site);
}

static int misprediction_order(const void *left, const void *right)
{
	const struct estimated_branch *a = left, *b = right;

	return (a->share < b->share) - (a->share > b->share) ?: compare_sites(&a->key, &b->key);
}

struct dict estimates_ranked(const struct estimates *estimates)
{
	struct dict ranked = LIST_OF(struct estimated_branch);

	FOR_EACH(const struct estimated_branch, branch, &estimates->branches)
		if (branch->rate > 0)
			*(struct estimated_branch *)dict_append(&ranked) = *branch;
	dict_sort(&ranked, misprediction_order);
	return ranked;
}

/* A function's executions that its estimate is not sure of. */
struct doubts {
	double thin;
	double undecided;
};

struct dict estimates_by_function(const struct estimates *estimates)
{
	AUTO_DICT struct dict functions = DICT_OF(struct estimated_function);
	AUTO_FREE struct doubts *doubts = allocate(estimates->branches.count, sizeof(*doubts));
	struct dict known = DICT_OF(struct estimated_function);

	FOR_EACH(const struct estimated_branch, branch, &estimates->branches) {
		struct location location = estimated_location(estimates, branch);
		struct site key = site_of_function(estimates->profile, &location);
		uint32_t number = dict_add(&functions, &key);
		struct estimated_function *function = dict_row(&functions, number);

		function->executions += branch->executions;
		function->mispredictions += estimated_mispredictions(branch);
		doubts[number].thin += branch->thin ? branch->executions : 0;
	}
	FOR_EACH(const struct undecided_branch, branch, &estimates->undecided) {
		struct location location = undecided_location(estimates->profile, branch);
		struct site key = site_of_function(estimates->profile, &location);
		uint32_t number = dict_find(&functions, &key);

		if (number != NO_ROW)
			doubts[number].undecided += branch->executions;
	}
	FOR_EACH(struct estimated_function, function, &functions) {
		const struct doubts *doubt = &doubts[dict_number(&functions, function)];

		function->thin = doubt->thin > function->executions / 2;
		if (doubt->undecided < function->executions * MAX_UNDECIDED)
			*(struct estimated_function *)dict_put(&known, &function->key) = *function;
	}
	return known;
}

/* Adds a process's parts in mispredictions, and gives the weight of all its taken branches. */
static double add_parts(struct dict *parts, const struct estimates *estimates,
			const struct process *process)
{
	AUTO_FREE double *taken = allocate(process->places.count, sizeof(*taken));
	double all = 0;

	FOR_EACH(const struct whole_trace, trace, &process->traces)
		for (size_t age = 1; age < trace->length; age++)
			taken[trace_edge_at(process, trace, age)->from] +=
				(double)max(trace->weight, 1);

	for (uint32_t place = 0; place < process->places.count; place++) {
		struct site site = site_of_place(process, place);
		const struct estimated_branch *branch =
			taken[place] > 0 ? estimates_at(estimates, &site) : NULL;

		all += taken[place];
		if (branch && branch->rate > 0 && branch->taken > 0)
			*(struct estimated_part *)dict_append(parts) = (struct estimated_part){
				dict_number(&estimates->profile->processes, process), place,
				estimated_mispredictions(branch) * taken[place] / branch->taken
			};
	}
	return all;
}

struct dict estimates_by_process(const struct estimates *estimates)
{
	struct dict parts = LIST_OF(struct estimated_part);
	double taken = 0;

	FOR_EACH(const struct process, process, &estimates->profile->processes)
		if (process->traces.count)
			taken += add_parts(&parts, estimates, process);
	FOR_EACH(struct estimated_part, part, &parts)
		part->per_taken_branch /= taken;
	return parts;
}

struct location estimated_location(const struct estimates *estimates,
				   const struct estimated_branch *branch)
{
	return profile_locate(estimates->profile,
			      dict_row(&estimates->profile->processes, branch->process),
			      branch->place);
}
