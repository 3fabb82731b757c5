/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/views.h"

#include <math.h>

#define LARGEST_UNIT 0x1p62

void weight_sums_add(struct weight_sums *sums, const struct process *process)
{
	FOR_EACH(const struct step, step, &process->steps) {
		if (step->key.traits & TRAIT_WEIGHED) {
			sums->weight += (double)step_weight(step);
			sums->count += (double)step->count;
		}
	}
}

uint64_t weight_sums_unit(const struct weight_sums *sums)
{
	if (sums->count == 0)
		return 0;
	return max((uint64_t)llround(fmin(sums->weight / sums->count, LARGEST_UNIT)), 1);
}

uint64_t process_weight(const struct process *process, uint64_t unit)
{
	uint64_t weight = 0;

	FOR_EACH(const struct step, step, &process->steps)
		weight += weight_of_step(step, unit);
	return weight;
}

static int compare_places(const struct view_key *a, const struct view_key *b)
{
	return compare_numbers(a->first, b->first) ?: compare_numbers(a->second, b->second);
}

static int flat_edge_order(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return compare_numbers(b->counts.count, a->counts.count) ?: compare_places(left, right);
}

static int caller_edge_order(const void *left, const void *right)
{
	return compare_places(left, right) ?: flat_edge_order(left, right);
}

static int flat_range_order(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return compare_numbers(b->counts.count, a->counts.count) ?: compare_places(left, right);
}

static int caller_range_order(const void *left, const void *right)
{
	return compare_places(left, right) ?: flat_range_order(left, right);
}

struct dict steps_edges(const struct dict *steps, enum view view, uint64_t unit)
{
	struct dict edges = DICT_OF(struct edge);

	FOR_EACH(const struct step, step, steps) {
		struct view_key key = { step->key.from, step->key.to,
					view == VIEW_FLAT ? NO_ROW : step->key.callers };
		struct edge_counts counts = edge_counts_of(step, unit);
		struct edge *edge = dict_put(&edges, &key);

		edge->type = edge->type ?: step->key.traits & TRAIT_TYPE_MASK;
		edge_counts_add(&edge->counts, &counts);
	}
	dict_sort(&edges, view == VIEW_FLAT ? flat_edge_order : caller_edge_order);
	return edges;
}

void range_counts_add_step(struct range_counts *into, const struct step *step, uint64_t unit)
{
	uint32_t values = step->key.traits >> TRAIT_COUNTERS_SHIFT;

	into->count += step->count;
	into->weight += weight_of_step(step, unit);
	into->cycles += step->range_cycles;
	into->histogram[TRAIT_BUCKET(step->key.traits)] += step->count;
	if (!(step->key.traits & TRAIT_COUNTED))
		return;

	into->counted += step->count;
	for (size_t i = 0; i < MAX_COUNTERS; i++, values >>= COUNTER_BITS) {
		uint32_t value = values & COUNTER_SATURATED;

		into->occurrences[i] += value * step->count;
		into->saturated[i] += value == COUNTER_SATURATED ? step->count : 0;
	}
}

void process_count_contexts(const struct process *process, struct context_counts *into)
{
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);

		if (leaf)
			into->samples[process_place(process, leaf->place)->context] +=
				stack->samples;
	}
	FOR_EACH(const struct step, step, &process->steps)
		into->branches[process_place(process, step->key.from)->context] += step->count;
}

struct dict steps_ranges(const struct dict *steps, enum view view, uint64_t unit)
{
	struct dict ranges = DICT_OF(struct range);

	FOR_EACH(const struct step, step, steps) {
		struct view_key key = { step->key.to, step->key.next_from,
					view == VIEW_FLAT ? NO_ROW : step->key.range_callers };

		if (step->key.next_from != NO_ROW)
			range_counts_add_step(&((struct range *)dict_put(&ranges, &key))->counts,
					      step, unit);
	}
	dict_sort(&ranges, view == VIEW_FLAT ? flat_range_order : caller_range_order);
	return ranges;
}
