/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/hot.h"

#include "lib/analysis/names.h"

const char *const branch_order_names[BRANCH_ORDER_COUNT + 1] = { "count", "mispredicted",
								 "aborted" };

static int compare_branches(const void *left, const void *right)
{
	const struct hot_branch *a = left, *b = right;

	return compare_numbers(b->rank, a->rank) ?: memcmp(a, b, sizeof(a->key));
}

static void add_branches(struct dict *branches, const struct profile *profile,
			 const struct process *process)
{
	AUTO_DICT struct dict edges = process_tally_edges(process, VIEW_FLAT);

	FOR_EACH(const struct edge, edge, &edges) {
		struct location from = profile_locate(profile, process, edge->key.first);
		struct location to = profile_locate(profile, process, edge->key.second);
		struct site key[] = { site_of_place(process, edge->key.first),
				      site_of_place(process, edge->key.second) };
		struct hot_branch *branch = dict_put(branches, key);

		if (edge->counts.count > branch->process_count) {
			branch->process = process;
			branch->process_count = edge->counts.count;
			branch->from = from;
			branch->to = to;
		}
		branch->type = branch->type ?: edge->type;
		edge_counts_add(&branch->counts, &edge->counts);
	}
}

static bool give_rank(void *row, void *context)
{
	struct hot_branch *branch = row;
	const uint64_t ranks[BRANCH_ORDER_COUNT] = { branch->counts.count,
						     branch->counts.mispredicted,
						     branch->counts.aborted };

	branch->rank = ranks[*(const enum branch_order *)context];
	return branch->process && branch->rank;
}

struct dict sum_branches(const struct profile *profile, enum branch_order order)
{
	struct dict branches = DICT_OF(struct hot_branch);

	FOR_EACH(const struct process, process, &profile->processes)
		add_branches(&branches, profile, process);
	dict_filter(&branches, give_rank, &order);
	return branches;
}

struct dict hot_branches(const struct profile *profile, enum branch_order order)
{
	struct dict branches = sum_branches(profile, order);

	dict_sort(&branches, compare_branches);
	return branches;
}

void find_outcomes(const struct dict *branches, const struct dict *coverage)
{
	FOR_EACH(struct hot_branch, branch, branches)
		branch->outcomes = coverage_at(coverage, &(struct point_key){ branch->key.from });
}

struct dict hot_branches_with_outcomes(const struct profile *profile)
{
	AUTO_DICT struct dict coverage = coverage_of(profile, 0);
	struct dict branches = hot_branches(profile, BY_COUNT);

	find_outcomes(&branches, &coverage);
	return branches;
}

static void add_block(struct dict *blocks, const struct profile *profile,
		      const struct process *process, const struct step *step)
{
	struct site key[] = { site_of_place(process, step->key.to),
			      site_of_place(process, step->key.next_from) };
	struct hot_block *block = dict_put(blocks, key);

	if (!block->start.place) {
		block->start = profile_locate(profile, process, step->key.to);
		block->end = profile_locate(profile, process, step->key.next_from);
	}
	range_counts_add_step(&block->counts, step);
}

struct dict sum_blocks(const struct profile *profile)
{
	struct dict blocks = DICT_OF(struct hot_block);

	FOR_EACH(const struct process, process, &profile->processes)
		FOR_EACH(const struct step, step, &process->steps)
			if (step->key.next_from != NO_ROW)
				add_block(&blocks, profile, process, step);
	return blocks;
}

static struct hot_function *function_at(struct dict *functions, const struct profile *profile,
					const struct process *process, uint32_t place)
{
	struct location location = profile_locate(profile, process, place);
	struct site key = site_of_function(profile, &location);
	struct hot_function *function = dict_put(functions, &key);

	function->location = location;
	return function;
}

static void add_functions(struct dict *functions, const struct profile *profile,
			  const struct process *process)
{
	FOR_EACH(const struct step, step, &process->steps) {
		struct edge_counts counts = edge_counts_of(step);

		edge_counts_add(&function_at(functions, profile, process, step->key.from)->edges,
				&counts);
	}

	FOR_EACH(const struct stack, stack, &process->stacks) {
		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			struct hot_function *function =
				function_at(functions, profile, process, link->place);

			if (link == process_chain(process, stack->key.frames))
				function->self += stack->samples;
			/* A recursive function counts once. */
			if (function->last_stack != stack && !(stack->key.flags & STACK_SHORTENED))
				function->total += stack->samples;
			function->last_stack = stack;
		}
	}

	FOR_EACH(const struct function_total, total, &process->function_totals)
		function_at(functions, profile, process, total->key.place)->total += total->samples;
}

static int function_order(const void *left, const void *right)
{
	const struct hot_function *a = left, *b = right;
	int order = compare_numbers(b->self, a->self)
			    ?: compare_numbers(b->edges.count, a->edges.count);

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

static void add_stacks(struct dict *stacks, const struct profile *profile,
		       const struct process *process)
{
	FOR_EACH(const struct stack, stack, &process->stacks) {
		struct digest key = { stack->key.flags, 0 };
		struct hot_stack *hot;

		if (stack->key.flags & STACK_SHORTENED)
			continue;

		digest_text(&key, process->labels[LABEL_COMM]);
		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			struct location location = profile_locate(profile, process, link->place);
			struct site function = site_of_function(profile, &location);

			digest_bytes(&key, &function, sizeof(function));
			for (size_t i = 0; i < location_inlined(&location); i++)
				digest_text(&key, location_position(&location)->frames[i].function);
		}

		hot = dict_put(stacks, &key);
		hot->process = process;
		hot->frames = stack->key.frames;
		hot->flags = stack->key.flags;
		hot->samples += stack->samples;
		hot->branches += stack->branches;
		hot->mispredicted += stack->mispredicted;
		hot->cycles += stack->cycles;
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
