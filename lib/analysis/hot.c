/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/hot.h"

#include "lib/analysis/names.h"

const char *const branch_order_names[BRANCH_ORDER_COUNT + 1] = { "count", "mispredicted",
								 "aborted" };

static uint64_t rank_by_count(const void *row)
{
	return ((const struct hot_branch *)row)->counts.weight;
}

static uint64_t rank_by_mispredictions(const void *row)
{
	return ((const struct hot_branch *)row)->counts.mispredicted;
}

static uint64_t rank_by_aborts(const void *row)
{
	return ((const struct hot_branch *)row)->counts.aborted;
}

static int key_order(const void *left, const void *right)
{
	return memcmp(left, right, 2 * sizeof(struct site));
}

struct dict hot_branches(const struct coverage *coverage, enum branch_order order, uint64_t limit)
{
	static uint64_t (*const ranks[BRANCH_ORDER_COUNT])(
		const void *row) = { rank_by_count, rank_by_mispredictions, rank_by_aborts };
	struct dict branches = sum_branches(coverage);
	uint32_t end = 0;

	dict_rank(&branches, ranks[order]);

	/* Equal figures are ordered by their keys, which matters only up to the limit. */
	for (uint32_t first = 0; first < min(branches.count, limit); first = end) {
		uint64_t rank = ranks[order](dict_row(&branches, first));

		if (!rank)
			break;
		while (end < branches.count && ranks[order](dict_row(&branches, end)) == rank)
			end++;
		sort_array(dict_row(&branches, first), end - first, branches.row_size, key_order);
	}
	branches.count = min(end, limit);
	return branches;
}

/* What one process's places and stacks add to a function. */
struct function_share {
	struct site key;
	uint32_t place; /* the place that was counted last */
	const struct stack *last_stack;
	uint64_t self, total;
	struct edge_counts edges;
};

/* The functions of one process. Each place is looked up once, however many stacks have it. */
struct function_finder {
	const struct profile *profile;
	const struct process *process;
	struct dict shares;
	uint32_t *numbers; /* by place: its function's row plus 1, or 0 before it is looked up */
};

static struct function_share *function_at(struct function_finder *finder, uint32_t place)
{
	struct function_share *share;

	if (!finder->numbers[place]) {
		struct location location = profile_locate(finder->profile, finder->process, place);
		struct site key = site_of_function(finder->profile, &location);

		finder->numbers[place] = dict_add(&finder->shares, &key) + 1;
	}
	share = dict_row(&finder->shares, finder->numbers[place] - 1);
	share->place = place;
	return share;
}

static void count_functions(struct function_finder *finder)
{
	const struct process *process = finder->process;

	FOR_EACH(const struct step, step, &process->steps) {
		struct edge_counts counts = edge_counts_of(step, finder->profile->weight_unit);

		edge_counts_add(&function_at(finder, step->key.from)->edges, &counts);
	}

	FOR_EACH(const struct stack, stack, &process->stacks) {
		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			struct function_share *function = function_at(finder, link->place);

			if (link == process_chain(process, stack->key.frames))
				function->self += stack->samples;
			/* A recursive function adds to its total only once for each stack. */
			if (function->last_stack != stack && !(stack->key.flags & STACK_SHORTENED))
				function->total += stack->samples;
			function->last_stack = stack;
		}
	}

	FOR_EACH(const struct function_total, total, &process->function_totals)
		function_at(finder, total->key.place)->total += total->samples;
}

static void add_functions(struct dict *functions, const struct profile *profile,
			  const struct process *process)
{
	AUTO_FREE uint32_t *numbers = allocate(process->places.count, sizeof(*numbers));
	struct function_finder finder = { profile, process, DICT_OF(struct function_share),
					  numbers };

	count_functions(&finder);
	FOR_EACH(const struct function_share, share, &finder.shares) {
		struct hot_function *function = dict_put(functions, &share->key);

		function->location = profile_locate(profile, process, share->place);
		function->self += share->self;
		function->total += share->total;
		edge_counts_add(&function->edges, &share->edges);
	}
	dict_clear(&finder.shares);
}

static int function_order(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	int order = compare_numbers(b->self, a->self)
			    ?: compare_numbers(b->edges.weight, a->edges.weight);

	return order ?: compare_numbers(b->total, a->total) ?: memcmp(a, b, sizeof(a->key));
}

struct dict hot_functions(const struct profile *profile)
{
	struct dict functions = DICT_OF(struct hot_function);

	FOR_EACH(const struct process, process, &profile->processes)
		add_functions(&functions, profile, process);
	dict_sort(&functions, function_order);
	return functions;
}

/* What a place adds to the key of a stack. */
struct frame_key {
	bool known;
	struct site function;
	const struct position *position;
};

static void digest_frame(struct digest *key, struct frame_key *frame, const struct profile *profile,
			 const struct process *process, uint32_t place)
{
	if (!frame->known) {
		struct location location = profile_locate(profile, process, place);

		*frame = (struct frame_key){ true, site_of_function(profile, &location),
					     location_position(&location) };
	}
	digest_bytes(key, &frame->function, sizeof(frame->function));
	for (size_t i = 0; frame->position && i + 1 < frame->position->count; i++)
		digest_text(key, frame->position->frames[i].function);
}

static void add_stacks(struct dict *stacks, const struct profile *profile,
		       const struct process *process)
{
	AUTO_FREE struct frame_key *frames = allocate(process->places.count, sizeof(*frames));

	FOR_EACH(const struct stack, stack, &process->stacks) {
		struct digest key = { stack->key.flags & ~STACK_WEIGHED, 0 };
		struct hot_stack *hot;

		if (stack->key.flags & STACK_SHORTENED)
			continue;

		digest_text(&key, process->labels[LABEL_COMM]);
		CHAIN_FOR_EACH(link, process, stack->key.frames)
			digest_frame(&key, &frames[link->place], profile, process, link->place);

		hot = dict_put(stacks, &key);
		hot->process = process;
		hot->frames = stack->key.frames;
		hot->flags = stack->key.flags;
		hot->samples += stack->samples;
		hot->branch_weight += weight_of_stack(stack, profile->weight_unit);
		hot->mispredicted += stack->mispredicted;
		hot->cycles += stack_cycles(stack);
	}
}

static int stack_order(const void *left, const void *right)
{
	const struct hot_stack *a = left, *b = right;

	return compare_numbers(b->samples, a->samples) ?: compare_numbers(a->key.low, b->key.low);
}

bool has_shortened_stacks(const struct profile *profile)
{
	FOR_EACH(const struct process, process, &profile->processes)
		if (process->function_totals.count)
			return true;
	return false;
}

struct dict hot_stacks(const struct profile *profile)
{
	struct dict stacks = DICT_OF(struct hot_stack);

	FOR_EACH(const struct process, process, &profile->processes)
		add_stacks(&stacks, profile, process);
	dict_sort(&stacks, stack_order);
	return stacks;
}
