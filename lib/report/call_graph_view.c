/* SPDX-License-Identifier: BSD-2-Clause */
/* Functions with their callers and callees, by the samples whose stacks have both. */
#include "lib/report/views.h"

/* In text, a caller or callee with less of the function's samples than this is only counted. */
#define SHARE_TO_LIST 0.005
#define FEWEST_LISTED 20

struct neighbour {
	struct neighbour_key {
		struct site function, other;
		uint64_t relation;
	} key;
	struct location location; /* some place in the other function */
	struct location call;     /* the call between the two, if all samples have the same */
	bool many_calls;
	const struct stack *last_stack;
	uint64_t samples;
};

struct shown_function {
	struct site key;
};

struct frame {
	struct location location;
	struct site function;
	bool shown;
};

static uint64_t total_of(const void *row)
{
	return ((const struct hot_function *)row)->total;
}

static void find_functions(struct view_table *table)
{
	table->items = hot_functions(table->code_index->profile);
	dict_rank(&table->items, total_of);
}

/* A pair that recursion repeats counts once for each stack, as a function's total does. */
static void add_neighbour(struct dict *neighbours, const struct stack *stack,
			  const struct frame *caller, const struct frame *callee,
			  enum relation relation)
{
	const struct frame *own = relation == RELATION_CALLER ? callee : caller;
	const struct frame *other = relation == RELATION_CALLER ? caller : callee;
	struct neighbour *neighbour;

	if (!own->shown)
		return;
	neighbour = dict_put(neighbours,
			     &(struct neighbour_key){ own->function, other->function, relation });
	neighbour->many_calls |=
		neighbour->samples && neighbour->call.offset != caller->location.offset;
	neighbour->location = other->location;
	neighbour->call = caller->location;
	if (neighbour->last_stack != stack)
		neighbour->samples += stack->samples;
	neighbour->last_stack = stack;
}

static void add_process(struct view_table *table, const struct dict *shown,
			const struct process *process)
{
	const struct profile *profile = table->code_index->profile;
	AUTO_FREE struct frame *frames = allocate(process->places.count, sizeof(*frames));

	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct frame *callee = NULL;

		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			struct frame *frame = &frames[link->place];

			if (!frame->location.place) {
				frame->location = profile_locate(profile, process, link->place);
				frame->function = site_of_function(profile, &frame->location);
				frame->shown = dict_get(shown, &frame->function);
			}
			if (callee) {
				add_neighbour(&table->callers, stack, frame, callee,
					      RELATION_CALLER);
				add_neighbour(&table->callers, stack, frame, callee,
					      RELATION_CALLEE);
			}
			callee = frame;
		}
	}
}

static int neighbour_order(const void *left, const void *right)
{
	const struct neighbour *a = left, *b = right;
	int order = compare_sites(&a->key.function, &b->key.function)
			    ?: compare_numbers(a->key.relation, b->key.relation);

	return order ?: compare_numbers(b->samples, a->samples)
			?: compare_sites(&a->key.other, &b->key.other);
}

static void find_neighbours(struct view_table *table)
{
	AUTO_DICT struct dict shown = DICT_OF(struct shown_function);

	for (size_t i = 0; i < table->shown; i++)
		dict_add(&shown, &((const struct hot_function *)table_item(table, i))->key);

	table->callers = DICT_OF(struct neighbour);
	FOR_EACH(const struct process, process, &table->code_index->profile->processes)
		add_process(table, &shown, process);
	dict_sort(&table->callers, neighbour_order);
}

static void set_samples(struct row *row, const struct code_index *code_index, uint64_t samples,
			const struct location *function)
{
	row->cells[FIELD_TOTAL_SHARE] = cell_of_share(
		code_index, samples, code_index->totals.count[COUNT_SAMPLES], samples);
	row->cells[FIELD_SAMPLES] = cell_of_count(samples);
	row->cells[FIELD_FUNCTION] = row->cells[FIELD_BINARY] = cell_of_location(function);
}

static void describe_function(const struct view_table *table, const void *item, struct row *row)
{
	const struct hot_function *function = item;
	const struct code_index *code_index = table->code_index;

	set_samples(row, code_index, function->total, &function->location);
	row->cells[FIELD_SHARE] =
		cell_of_share(code_index, function->self, code_index->totals.count[COUNT_SAMPLES],
			      function->self);
}

static void describe_neighbour(const struct code_index *code_index,
			       const struct neighbour *neighbour, uint64_t total, struct row *row)
{
	set_samples(row, code_index, neighbour->samples, &neighbour->location);
	row->cells[FIELD_FUNCTION].number = neighbour->key.relation;
	row->cells[FIELD_FUNCTION_SHARE] = cell_of_ratio(code_index, neighbour->samples, total);
	if (!neighbour->many_calls)
		row->cells[FIELD_AT] = row->cells[FIELD_LINE] = cell_of_location(&neighbour->call);
}

/* Callers and callees each get half of the room, so that neither crowds the other out. */
static void divide_by_neighbour(const struct view_table *table, const void *item,
				struct details *details)
{
	const struct hot_function *function = item;
	double least = table->report->settings->json ? 0 : SHARE_TO_LIST * (double)function->total;
	size_t listed[RELATION_COUNT] = { 0 };

	details->limit = max(details->limit, FEWEST_LISTED);
	for (uint32_t i = first_at_site(&table->callers, &function->key); i < table->callers.count;
	     i++) {
		const struct neighbour *neighbour = dict_row(&table->callers, i);

		if (compare_sites(&neighbour->key.function, &function->key) != 0)
			break;
		if (listed[neighbour->key.relation]++ >= details->limit / 2 ||
		    (double)neighbour->samples < least)
			details->found++;
		else
			describe_neighbour(table->code_index, neighbour, function->total,
					   details_add(details));
	}
}

const struct view_spec call_graph_view = {
	.title = "Functions with their callers and callees",
	.absent = "functions",
	.columns = { { FIELD_TOTAL_SHARE },
		     { FIELD_SHARE, 0, "Self" },
		     { FIELD_SAMPLES, 2 },
		     { FIELD_FUNCTION_SHARE },
		     { FIELD_FUNCTION },
		     { FIELD_LINE, 1, "Call" },
		     { FIELD_BINARY, 3 } },
	.find = find_functions,
	.complete = find_neighbours,
	.describe = describe_function,
	.divide = divide_by_neighbour,
	.details_key = "neighbours",
};
