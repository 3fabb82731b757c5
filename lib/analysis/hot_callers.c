/* SPDX-License-Identifier: BSD-2-Clause */
/* Branches, split by the callers that they ran under. */
#include "lib/analysis/hot.h"

/* The outcomes at one instruction under one list of callers. */
struct caller_outcomes {
	struct outcomes_key {
		struct site from;
		struct digest callers;
	} key;
	struct outcomes outcomes;
};

struct splitter {
	const struct dict *branches;
	size_t depth;
	uint64_t weight_unit;
	struct dict callers;
	struct dict outcomes;
};

/*
 * Tells where each place lies among the wanted branches. The number is odd for a place that one
 * leaves from, and is the same even number for places with none between them.
 */
static uint32_t *find_positions(const struct dict *branches, const struct process *process)
{
	uint32_t *positions = allocate(process->places.count, sizeof(*positions));

	for (uint32_t place = 0; place < process->places.count; place++) {
		struct site site = site_of_place(process, place);
		uint32_t next = first_at_site(branches, &site);

		positions[place] = 2 * next + (next < branches->count &&
					       site_order(dict_row(branches, next), &site) == 0);
	}
	return positions;
}

/* Gives the steps that leave from a wanted branch's instruction, or whose ranges reach one. */
static struct dict find_steps(const struct dict *branches, const struct process *process)
{
	AUTO_FREE uint32_t *positions = find_positions(branches, process);
	struct dict steps = LIST_OF(struct step);

	FOR_EACH(const struct step, step, &process->steps) {
		uint32_t start = positions[step->key.to];
		bool reaches = step->key.next_from != NO_ROW &&
			       (start % 2 || start != positions[step->key.next_from]);

		if (reaches || positions[step->key.from] % 2)
			*(struct step *)dict_append(&steps) = *step;
	}
	return steps;
}

static struct hot_caller *put_caller(struct dict *callers, const struct hot_caller *like)
{
	struct hot_caller *caller = dict_put(callers, &like->key);

	if (!caller->process)
		*caller = *like;
	return caller;
}

static void add_taken(struct splitter *splitter, const struct process *process,
		      const struct dict *steps)
{
	AUTO_DICT struct dict edges = steps_edges(steps, VIEW_BY_CALLER, splitter->weight_unit);

	FOR_EACH(const struct edge, edge, &edges) {
		struct hot_caller like = {
			.key = { site_of_place(process, edge->key.first),
				 site_of_place(process, edge->key.second),
				 digest_of_callers(process, edge->key.callers, splitter->depth) },
			.process = process,
			.callers = edge->key.callers,
		};

		if (dict_get(splitter->branches, &like.key))
			edge_counts_add(&put_caller(&splitter->callers, &like)->counts,
					&edge->counts);
	}
}

/* Counts a range's outcomes, and adds callers under which a branch was reached but never taken. */
static void add_range(struct splitter *splitter, const struct process *process,
		      const struct range *range)
{
	const struct wanted_branch *branches = splitter->branches->rows;
	struct site start = site_of_place(process, range->key.first);
	struct site end = site_of_place(process, range->key.second);
	struct digest callers = digest_of_callers(process, range->key.callers, splitter->depth);

	if (!sites_share_space(&start, &end))
		return;

	for (uint32_t i = first_at_site(splitter->branches, &start);
	     i < splitter->branches->count && compare_sites(&branches[i].key.from, &end) <= 0;
	     i++) {
		struct site from = branches[i].key.from;
		bool passed = from.offset < end.offset;
		struct caller_outcomes *at;

		if (passed)
			put_caller(&splitter->callers,
				   &(struct hot_caller){ { from, branches[i].key.to, callers },
							 process,
							 range->key.callers });
		if (i && compare_sites(&branches[i - 1].key.from, &from) == 0)
			continue;
		at = dict_put(&splitter->outcomes, &(struct outcomes_key){ from, callers });
		*(passed ? &at->outcomes.not_taken : &at->outcomes.taken) += range->counts.count;
		*(passed ? &at->outcomes.not_taken_weight : &at->outcomes.taken_weight) +=
			range->counts.weight;
	}
}

static int caller_order(const void *left, const void *right)
{
	const struct hot_caller *a = left, *b = right;
	int order = site_pair_order(left, right)
			    ?: compare_numbers(b->counts.weight + b->outcomes.not_taken_weight,
					       a->counts.weight + a->outcomes.not_taken_weight);

	return order ?: memcmp(a, b, sizeof(a->key));
}

struct dict hot_callers(const struct profile *profile, struct dict *branches, size_t depth)
{
	const struct process *processes = profile->processes.rows;
	AUTO_FREE struct dict *steps = allocate(profile->processes.count, sizeof(*steps));
	struct splitter splitter = { branches, depth, profile->weight_unit,
				     DICT_OF(struct hot_caller), DICT_OF(struct caller_outcomes) };

	dict_sort(branches, site_pair_order);
	for (uint32_t i = 0; i < profile->processes.count; i++) {
		steps[i] = find_steps(branches, &processes[i]);
		add_taken(&splitter, &processes[i], &steps[i]);
	}
	for (uint32_t i = 0; i < profile->processes.count; i++) {
		AUTO_DICT struct dict ranges =
			steps_ranges(&steps[i], VIEW_BY_CALLER, splitter.weight_unit);

		FOR_EACH(const struct range, range, &ranges)
			add_range(&splitter, &processes[i], range);
		dict_clear(&steps[i]);
	}

	FOR_EACH(struct hot_caller, caller, &splitter.callers) {
		const struct caller_outcomes *at =
			dict_get(&splitter.outcomes,
				 &(struct outcomes_key){ caller->key.from, caller->key.callers });

		if (at)
			caller->outcomes = at->outcomes;
	}
	dict_clear(&splitter.outcomes);
	dict_sort(&splitter.callers, caller_order);
	return splitter.callers;
}
