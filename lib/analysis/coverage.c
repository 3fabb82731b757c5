/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/coverage.h"

static int point_order(const void *left, const void *right)
{
	const struct point_key *a = left, *b = right;

	return memcmp(&a->callers, &b->callers, sizeof(a->callers))
		       ?: compare_sites(&a->site, &b->site);
}

static struct point *put_point(struct dict *points, const struct process *process, uint32_t place,
			       struct digest callers)
{
	struct point_key key = { site_of_place(process, place), callers };
	struct point *point = dict_put(points, &key);

	point->process = process;
	point->place = place;
	return point;
}

/* Whether the step has a valid range. Drains make only valid ones; a file can hold anything. */
static bool has_range(const struct process *process, const struct step *step)
{
	struct site start, end;

	if (step->key.next_from == NO_ROW)
		return false;
	start = site_of_place(process, step->key.to);
	end = site_of_place(process, step->key.next_from);
	return sites_share_space(&start, &end) && start.offset <= end.offset;
}

static void add_ranges(struct dict *points, const struct process *process, size_t depth)
{
	FOR_EACH(const struct step, step, &process->steps) {
		struct digest callers;

		if (!has_range(process, step))
			continue;
		callers = digest_of_callers(process, step->key.range_callers, depth);
		put_point(points, process, step->key.to, callers)->started += step->count;
		put_point(points, process, step->key.next_from, callers)->outcomes.taken +=
			step->count;
	}
}

static void add_edges_and_samples(struct dict *points, const struct process *process)
{
	const struct digest none = { 0 };

	FOR_EACH(const struct step, step, &process->steps) {
		put_point(points, process, step->key.from, none);
		put_point(points, process, step->key.to, none);
	}
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);

		if (leaf)
			put_point(points, process, leaf->place, none)->samples += stack->samples;
	}
}

struct dict coverage_of(const struct profile *profile, size_t depth)
{
	struct dict points = DICT_OF(struct point);
	uint64_t running = 0;

	FOR_EACH(const struct process, process, &profile->processes) {
		add_ranges(&points, process, depth);
		if (!depth)
			add_edges_and_samples(&points, process);
	}
	dict_sort(&points, point_order);

	/* A range ends in the binary that it starts in, so `running` is 0 between binaries. */
	FOR_EACH(struct point, point, &points) {
		running += point->started - point->outcomes.taken;
		point->outcomes.not_taken = running;
	}
	return points;
}

struct outcomes coverage_at(const struct dict *coverage, const struct point_key *key)
{
	const struct point *points = coverage->rows;
	size_t next = lower_bound(points, coverage->count, sizeof(*points), key, point_order);

	if (next < coverage->count && point_order(&points[next], key) == 0)
		return points[next].outcomes;
	return (struct outcomes){ .not_taken = next ? points[next - 1].outcomes.not_taken : 0 };
}
