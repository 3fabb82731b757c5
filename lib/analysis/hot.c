/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/hot.h"

static struct site site_of(const struct profile *profile, const struct process *process,
			   const struct location *location)
{
	if (location->binary)
		return (struct site){ location->offset,
				      dict_number(&profile->binaries, location->binary), NO_ROW };
	return (struct site){ location->place->address, NO_ROW,
			      dict_number(&profile->processes, process) };
}

static struct site function_of(const struct profile *profile, const struct location *location)
{
	if (!location->binary)
		return (struct site){ location->place->context, NO_ROW, NO_ROW };
	return (struct site){ location->symbol ? location->symbol->offset : UINT64_MAX,
			      dict_number(&profile->binaries, location->binary), NO_ROW };
}

static int branch_order(const void *left, const void *right)
{
	const struct hot_branch *a = left, *b = right;

	return compare_numbers(b->counts.count, a->counts.count) ?: memcmp(a, b, sizeof(a->key));
}

static void add_branches(struct dict *branches, const struct profile *profile,
			 const struct process *process)
{
	AUTO_DICT struct dict edges = process_edges(process, VIEW_FLAT);

	FOR_EACH(const struct edge, edge, &edges) {
		struct location from = profile_locate(profile, process, edge->key.first);
		struct location to = profile_locate(profile, process, edge->key.second);
		struct site key[] = { site_of(profile, process, &from),
				      site_of(profile, process, &to) };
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

static bool was_taken(void *row, void *context)
{
	(void)context;
	return ((struct hot_branch *)row)->process != NULL;
}

struct dict hot_branches(const struct profile *profile)
{
	struct dict branches = DICT_OF(struct hot_branch);

	FOR_EACH(const struct process, process, &profile->processes)
		add_branches(&branches, profile, process);
	dict_filter(&branches, was_taken, NULL);
	dict_sort(&branches, branch_order);
	return branches;
}

static struct hot_function *function_at(struct dict *functions, const struct profile *profile,
					const struct process *process, uint32_t place)
{
	struct location location = profile_locate(profile, process, place);
	struct site key = function_of(profile, &location);
	struct hot_function *function = dict_put(functions, &key);

	function->location = location;
	return function;
}

static void add_functions(struct dict *functions, const struct profile *profile,
			  const struct process *process)
{
	AUTO_DICT struct dict edges = process_edges(process, VIEW_FLAT);

	FOR_EACH(const struct edge, edge, &edges)
		edge_counts_add(&function_at(functions, profile, process, edge->key.first)->edges,
				&edge->counts);

	FOR_EACH(const struct stack, stack, &process->stacks) {
		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			struct hot_function *function =
				function_at(functions, profile, process, link->place);

			if (link == process_chain(process, stack->key.frames))
				function->self += stack->samples;
			/* A recursive function counts once. */
			if (function->last_stack != stack)
				function->total += stack->samples;
			function->last_stack = stack;
		}
	}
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

		digest_text(&key, process->labels[LABEL_COMM]);
		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			struct location location = profile_locate(profile, process, link->place);
			struct site function = function_of(profile, &location);

			digest_bytes(&key, &function, sizeof(function));
		}

		hot = dict_put(stacks, &key);
		hot->process = process;
		hot->frames = stack->key.frames;
		hot->flags = stack->key.flags;
		hot->samples += stack->samples;
	}
}

static int stack_order(const void *left, const void *right)
{
	const struct hot_stack *a = left, *b = right;

	return compare_numbers(b->samples, a->samples) ?: compare_numbers(a->key.low, b->key.low);
}

struct dict hot_stacks(const struct profile *profile)
{
	struct dict stacks = DICT_OF(struct hot_stack);

	FOR_EACH(const struct process, process, &profile->processes)
		add_stacks(&stacks, profile, process);
	dict_sort(&stacks, stack_order);
	return stacks;
}
