/* SPDX-License-Identifier: BSD-2-Clause */
/* Branches, split by the callers that they ran under. */
#include "lib/analysis/hot.h"

/* The two ends of a branch, without its callers. */
struct ends {
	struct {
		struct site from, to;
	} key;
};

static struct hot_caller *put_caller(struct dict *callers, const struct hot_caller *like)
{
	struct hot_caller *caller = dict_put(callers, &like->key);

	if (!caller->process)
		*caller = *like;
	return caller;
}

static void add_taken(struct dict *callers, struct dict *branches, const struct process *process,
		      size_t depth)
{
	AUTO_DICT struct dict edges = process_edges(process, VIEW_BY_CALLER);

	FOR_EACH(const struct edge, edge, &edges) {
		struct hot_caller like = {
			.key = { site_of_place(process, edge->key.first),
				 site_of_place(process, edge->key.second),
				 digest_of_callers(process, edge->key.callers, depth) },
			.process = process,
			.callers = edge->key.callers,
		};

		edge_counts_add(&put_caller(callers, &like)->counts, &edge->counts);
		dict_add(branches, &like.key);
	}
}

/* Adds the callers under which a branch was reached but never taken, which have no edge. */
static void add_passed(struct dict *callers, const struct dict *branches,
		       const struct process *process, size_t depth)
{
	AUTO_DICT struct dict ranges = process_ranges(process, VIEW_BY_CALLER);

	FOR_EACH(const struct range, range, &ranges) {
		struct site start = site_of_place(process, range->key.first);
		struct site end = site_of_place(process, range->key.second);
		struct hot_caller like = {
			.key.callers = digest_of_callers(process, range->key.callers, depth),
			.process = process,
			.callers = range->key.callers,
		};
		uint32_t last = sites_share_space(&start, &end) ? first_at_site(branches, &end) : 0;

		for (uint32_t i = first_at_site(branches, &start); i < last; i++) {
			const struct ends *branch = dict_row(branches, i);

			like.key.from = branch->key.from;
			like.key.to = branch->key.to;
			put_caller(callers, &like);
		}
	}
}

static int caller_order(const void *left, const void *right)
{
	const struct hot_caller *a = left, *b = right;
	int order = site_pair_order(left, right)
			    ?: compare_numbers(b->counts.count + b->outcomes.not_taken,
					       a->counts.count + a->outcomes.not_taken);

	return order ?: memcmp(a, b, sizeof(a->key));
}

struct dict hot_callers(const struct profile *profile, size_t depth)
{
	AUTO_DICT struct dict coverage = coverage_of(profile, depth);
	AUTO_DICT struct dict branches = DICT_OF(struct ends);
	struct dict callers = DICT_OF(struct hot_caller);

	FOR_EACH(const struct process, process, &profile->processes)
		add_taken(&callers, &branches, process, depth);
	dict_sort(&branches, site_pair_order);
	FOR_EACH(const struct process, process, &profile->processes)
		add_passed(&callers, &branches, process, depth);

	FOR_EACH(struct hot_caller, caller, &callers)
		caller->outcomes = coverage_at(
			&coverage, &(struct point_key){ caller->key.from, caller->key.callers });
	dict_sort(&callers, caller_order);
	return callers;
}
