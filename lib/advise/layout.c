/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Estimates what an optimizer would gain by reordering a binary's code. It lays each function's
 * blocks out as Pettis and Hansen do: from the most frequent edge down, each edge becomes a
 * fall-through unless one of its blocks is spoken for, or it would close a cycle.
 */
#include <math.h>

#include "lib/advise/finders.h"
#include "lib/advise/footprint.h"

/* The model's cycles for a line that comes from the second-level cache. Prefetching hides most. */
#define MISS_CYCLES 4.0

/* A binary with fewer samples is not judged. */
#define MIN_SAMPLES 100

struct candidate_edge {
	uint32_t from, to;
	double times;
};

static int most_frequent_first(const void *left, const void *right)
{
	const struct candidate_edge *a = left, *b = right;

	return (a->times < b->times) - (a->times > b->times)
		       ?: compare_numbers(a->from, b->from) ?: compare_numbers(a->to, b->to);
}

/* Gives the sum of the edges that fall through when the blocks are chained. */
static double chain_blocks(size_t block_count, struct dict *edges)
{
	AUTO_FREE struct {
		uint32_t other_end; /* for the first and the last block of a chain */
		bool leads_on, is_led_to;
	} *blocks = allocate(block_count + 1, sizeof(*blocks));
	double falling = 0;

	for (uint32_t i = 0; i < block_count; i++)
		blocks[i].other_end = i;
	dict_sort(edges, most_frequent_first);
	FOR_EACH(const struct candidate_edge, edge, edges) {
		uint32_t first = blocks[edge->from].other_end, last = blocks[edge->to].other_end;

		if (blocks[edge->from].leads_on || blocks[edge->to].is_led_to || first == edge->to)
			continue;
		blocks[edge->from].leads_on = blocks[edge->to].is_led_to = true;
		blocks[first].other_end = last;
		blocks[last].other_end = first;
		falling += edge->times;
	}
	return falling;
}

static bool repeats_loop(const struct flow *flow, const struct flow_edge *edge)
{
	uint32_t loop = flow->blocks[edge->from].loop;

	while (loop != NO_ROW && flow->loops[loop].header != edge->to)
		loop = flow->loops[loop].parent;
	return edge->taken && loop != NO_ROW;
}

/*
 * Gives how many of a function's taken branches would fall through in a better layout. Unless it
 * `rotates` loops, the branches that repeat them stay taken.
 */
static double count_avoidable(const struct flow *flow, bool rotates)
{
	AUTO_DICT struct dict edges = LIST_OF(struct candidate_edge);
	double falling = 0;

	for (size_t i = 0; i < flow->edge_count; i++) {
		const struct flow_edge *edge = &flow->edges[i];
		enum branch_type type =
			flow->instructions.items[flow->blocks[edge->from].last].type;

		falling += edge->taken ? 0 : (double)edge->runs.weight;
		if (edge->to == NO_ROW || type == BRANCH_INDIRECT_JUMP ||
		    (!rotates && repeats_loop(flow, edge)))
			continue;
		*(struct candidate_edge *)dict_append(&edges) =
			(struct candidate_edge){ edge->from, edge->to, (double)edge->runs.weight };
	}
	return fmax(chain_blocks(flow->block_count, &edges) - falling, 0);
}

/* What the samples show at the targets of all the function's taken branches. */
static double time_at_targets(const struct cost_model *model, const struct function_cost *function)
{
	double time = 0;

	for (uint32_t i = function->first_branch; i < function->end_branch; i++) {
		const struct branch_cost *branch = dict_row(&model->branches, i);

		for (size_t j = 0; j < branch->departures.count; j++) {
			const struct hot_branch *edge = &branch->departures.items[j];

			time += time_at_target(model, edge, times_taken(edge) * TAKEN_CYCLES);
		}
	}
	return time;
}

/* The model's cycles for fetching code, for each taken branch: now, and with the code packed. */
struct fetching {
	double now, packed;
};

static double cost_of_function(const struct cost_model *model, const struct function_cost *function,
			       double avoidable, struct fetching fetching)
{
	double waiting = function->taken * fetching.now;
	double saved = avoidable * TAKEN_CYCLES + waiting - function->taken * fetching.packed;
	double cycles = function->cycles + (model->timed_penalty ? 0 : waiting);
	double stalled = time_at_targets(model, function) * STALL_PER_LANDING;

	return lowest_estimate(model, (struct cost_estimates){
					      .cycles = saved,
					      .modelled = function->time * fmin(saved / cycles, 1),
					      .sampled = stalled * saved /
							 (function->taken * TAKEN_CYCLES + waiting),
				      });
}

static const struct hot_branch *most_taken(const struct cost_model *model,
					   const struct function_cost *function)
{
	const struct branch_cost *branches = model->branches.rows;
	const struct branch_cost *most = &branches[function->first_branch];

	for (uint32_t i = function->first_branch; i < function->end_branch; i++)
		if (branches[i].taken > most->taken)
			most = &branches[i];
	return most->departures.items;
}

/* Judges the binary that has the functions in [first, end). */
static struct layout layout_of(const struct cost_model *model, const struct function_cost *first,
			       const struct function_cost *end, double taken)
{
	struct footprint footprint = footprint_of(model, first->first_point, end[-1].end_point);
	struct fetching fetching = { footprint.misses * MISS_CYCLES / taken,
				     footprint.packed_misses * MISS_CYCLES / taken };
	struct layout layout = {
		.hot_bytes = footprint.hot_bytes,
		.hot_pages = footprint.hot_pages,
		.packed_pages = (footprint.hot_bytes + CODE_PAGE_SIZE - 1) / CODE_PAGE_SIZE,
	};
	double highest = -1;

	for (const struct function_cost *function = first; function < end; function++) {
		AUTO_FLOW struct flow flow = { 0 };
		double cost;

		layout.share += function->time;
		if (function->taken <= 0)
			continue;
		flow = flow_of_cost(model, function);
		find_loops(&flow, model->code_index);
		layout.taken_saved += fmin(count_avoidable(&flow, true), function->taken) / taken;

		/* CPUs are best at the branch that repeats a loop, so rotating one gains no time.
		 */
		cost = cost_of_function(model, function,
					fmin(count_avoidable(&flow, false), function->taken),
					fetching);
		layout.cost += cost;
		if (cost > highest) {
			highest = cost;
			layout.branch = most_taken(model, function);
		}
	}
	return layout;
}

/* The C library's hot code is laid out by hand, and nobody ships a copy of their own. */
static bool is_candidate(const struct binary *binary)
{
	return binary && *binary->path == '/' && !startswith(base_name(binary->path), "libc.so") &&
	       !startswith(base_name(binary->path), "ld-");
}

static int costliest_first(const void *left, const void *right)
{
	const struct layout *a = left, *b = right;

	return (a->cost < b->cost) - (a->cost > b->cost)
		       ?: compare_sites(&a->branch->key.from, &b->branch->key.from);
}

struct dict find_layouts(const struct cost_model *model)
{
	const struct function_cost *functions = model->functions.rows;
	struct dict layouts = LIST_OF(struct layout);

	for (uint32_t first = 0, end; first < model->functions.count; first = end) {
		const struct binary *binary = functions[first].binary;
		double time = 0, taken = 0;

		for (end = first; end < model->functions.count && functions[end].binary == binary;
		     end++) {
			time += functions[end].time;
			taken += functions[end].taken;
		}
		if (is_candidate(binary) && taken > 0 &&
		    time * (double)model->code_index->samples_taken >= MIN_SAMPLES)
			*(struct layout *)dict_append(&layouts) =
				layout_of(model, &functions[first], &functions[end], taken);
	}
	dict_sort(&layouts, costliest_first);
	return layouts;
}
