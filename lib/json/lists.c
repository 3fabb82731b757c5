/* SPDX-License-Identifier: BSD-2-Clause */
/* A process's lists in JSON. Each list is one function here, and one row of the table `lists`. */
#include "lib/base/sort.h"
#include "lib/json/objects.h"

/* A place is spelled out wherever it occurs, so the text of this many is kept. */
#define CACHED_PLACES 16384

/* An item's `by_caller` is handed over in parts of about this many places. */
#define PART_PLACES 256

struct cached_place {
	uint32_t number;
	json *text;
};

struct lister {
	const struct profile *profile;
	const struct listed_process *listed;
	const struct process *process; /* one of its threads, or their sum */
	struct cached_place *cache;
	size_t places;
	item_visitor *visit;
	void *context;
	struct counter_names counters;
};

/* How to list edges or ranges. Their rows both begin with a struct view_key. */
struct view_kind {
	struct dict (*view)(const struct dict *steps, enum view view, uint64_t unit);
	struct view_key (*key_of)(const struct step *step);
	const char *first, *second;
	void (*add_counts)(const struct lister *lister, json *object, const void *row,
			   bool in_full);
};

static json *place(struct lister *lister, uint32_t number)
{
	struct cached_place *cached = &lister->cache[number % CACHED_PLACES];

	if (!cached->text || cached->number != number) {
		struct location location = profile_locate(lister->profile, lister->process, number);

		json_object_put(cached->text);
		*cached = (struct cached_place){ number, json_freeze(json_of_place(&location)) };
	}
	lister->places++;
	return json_object_get(cached->text);
}

static json *chain(struct lister *lister, uint32_t number)
{
	json *list = json_new_list();

	CHAIN_FOR_EACH(link, lister->process, number)
		json_append(list, place(lister, link->place));
	return list;
}

static int hand_over_part(struct lister *lister, json *value, bool continues)
{
	struct item_part part = { value, lister->places, continues };

	lister->places = 0;
	return lister->visit(part, lister->context);
}

static int hand_over(struct lister *lister, json *item)
{
	return hand_over_part(lister, item, false);
}

static void add_edge_counts(const struct lister *lister, json *object, const void *row,
			    bool in_full)
{
	const struct edge *edge = row;

	(void)lister;
	json_add_edge_counts(object, lister->profile, in_full ? edge->type : BRANCH_UNKNOWN,
			     &edge->counts);
}

static void add_counters(const struct lister *lister, json *object,
			 const struct range_counts *range)
{
	json *list;

	if (!range->counted || !lister->counters.count)
		return;

	json_set_number(object, "counted", range->counted);
	list = json_set(object, "counters", json_new_list());
	for (size_t i = 0; i < lister->counters.count; i++) {
		json *counter = json_append(list, json_new());

		json_set_text(counter, "event", lister->counters.items[i]);
		json_set_number(counter, "occurrences", range->occurrences[i]);
		json_set_number(counter, "saturated", range->saturated[i]);
	}
}

static void add_range_counts(const struct lister *lister, json *object, const void *row,
			     bool in_full)
{
	const struct range_counts *range = &((const struct range *)row)->counts;
	uint64_t timed = range_timed(range);
	json *histogram;

	json_set_number(object, "count", range->count);
	if (lister->profile->weight_unit)
		json_set_number(object, "weight", range->weight);
	json_set_nonzero(object, "cycles", range->cycles);
	json_set_nonzero(object, "timed", timed);
	json_set_nonzero(object, "saturated", range->histogram[BUCKET_SATURATED]);
	add_counters(lister, object, range);
	if (!timed || !in_full)
		return;

	histogram = json_set(object, "histogram", json_new_list());
	for (int bucket = 1; bucket < BUCKET_SATURATED; bucket++) {
		json *bar = range->histogram[bucket] ? json_append(histogram, json_new()) : NULL;

		if (!bar)
			continue;
		json_set_number(bar, "min", 1U << (bucket - 1));
		json_set_number(bar, "max", bucket_limit(bucket));
		json_set_number(bar, "count", range->histogram[bucket]);
	}
}

static int hand_over_with_callers(struct lister *lister, const struct view_kind *kind,
				  const struct dict *steps, json *item)
{
	AUTO_DICT struct dict by_caller =
		kind->view(steps, VIEW_BY_CALLER, lister->profile->weight_unit);
	json *part = item, *list = json_set(item, "by_caller", json_new_list());

	for (uint32_t i = 0; i < by_caller.count; i++) {
		const struct view_key *row = dict_row(&by_caller, i);
		json *object;

		if (i && lister->places >= PART_PLACES) {
			int r = hand_over_part(lister, part, true);

			if (r < 0)
				return r;
			part = list = json_new_list();
		}
		object = json_append(list, json_new());
		json_set(object, "callers", chain(lister, row->callers));
		kind->add_counts(lister, object, row, false);
	}
	return hand_over(lister, part);
}

/* Lists the one edge or range that these steps belong to. */
static int list_sum(struct lister *lister, const struct view_kind *kind, const struct dict *steps)
{
	AUTO_DICT struct dict flat = kind->view(steps, VIEW_FLAT, lister->profile->weight_unit);
	const struct view_key *row = dict_row(&flat, 0);
	json *item = json_new();

	json_set(item, kind->first, place(lister, row->first));
	json_set(item, kind->second, place(lister, row->second));
	kind->add_counts(lister, item, row, true);
	if (!lister->profile->window.sampling_config.callers)
		return hand_over(lister, item);
	return hand_over_with_callers(lister, kind, steps, item);
}

/* Sorts those steps that have an edge or a range by its two places. Returns their number. */
static size_t sort_steps(const struct dict *steps, const struct view_kind *kind,
			 struct sort_item *sorted)
{
	size_t count = 0;

	FOR_EACH(const struct step, step, steps) {
		struct view_key key = kind->key_of(step);

		if (key.second != NO_ROW)
			sorted[count++] =
				(struct sort_item){ .key = (uint64_t)key.first << 32 | key.second,
						    .row = dict_number(steps, step) };
	}
	sort_items(sorted, count);
	return count;
}

/* Fills `runs` with where each edge or range begins in `sorted`, the most frequent first. */
static size_t rank_runs(const struct dict *steps, const struct sort_item *sorted, size_t count,
			struct sort_item *runs)
{
	size_t run_count = 0;

	for (size_t next = 0; next < count;) {
		struct sort_item *run = &runs[run_count++];

		*run = (struct sort_item){ .key = UINT64_MAX, .row = next };
		for (size_t end = sort_run_end(sorted, next, count); next < end; next++)
			run->key -= ((const struct step *)dict_row(steps, sorted[next].row))->count;
	}
	sort_items(runs, run_count);
	return run_count;
}

/* Sums one edge or range at a time, as all the sums together take far more room than the steps. */
static int list_view(struct lister *lister, const struct view_kind *kind)
{
	const struct dict *steps = &lister->process->steps;
	AUTO_FREE struct sort_item *sorted = allocate(steps->count, sizeof(*sorted));
	size_t count = sort_steps(steps, kind, sorted);
	AUTO_FREE struct sort_item *runs = allocate(count, sizeof(*runs));
	size_t run_count = rank_runs(steps, sorted, count, runs);

	for (size_t i = 0; i < run_count; i++) {
		AUTO_PROCESS struct process own = process_new();
		size_t end = sort_run_end(sorted, runs[i].row, count);
		int r;

		for (size_t next = runs[i].row; next < end; next++)
			process_add_step(&own, dict_row(steps, sorted[next].row));
		r = list_sum(lister, kind, &own.steps);
		if (r < 0)
			return r;
	}
	return 0;
}

static int stack_order(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return compare_numbers(b->samples, a->samples) ?: memcmp(a, b, sizeof(a->key));
}

static json *frames_by_context(const struct process *process, uint32_t frames)
{
	uint64_t depths[CONTEXT_COUNT] = { 0 };

	CHAIN_FOR_EACH(link, process, frames)
		depths[process_place(process, link->place)->context]++;
	return json_by_context(depths);
}

static json *json_of_stack(struct lister *lister, const struct stack *stack)
{
	json *item = json_new();

	json_set(item, "frames", chain(lister, stack->key.frames));
	json_set(item, "contexts", frames_by_context(lister->process, stack->key.frames));
	json_set_text(item, "thread", lister->process->labels[LABEL_THREAD]);
	json_set_number(item, "samples", stack->samples);
	json_set_flag(item, "truncated", stack->key.flags & STACK_CUT);
	if (lister->listed->counters.count[COUNT_ENTRIES])
		json_set_number(item, "branches", stack->branches);
	json_add_predictions(item, stack->mispredicted, stack->predicted);
	json_set_nonzero(item, "cycles", stack_cycles(stack));
	return item;
}

static int list_stacks(struct lister *lister)
{
	const struct dict *stacks = &lister->process->stacks;
	AUTO_FREE struct stack *sorted = allocate(stacks->count, sizeof(*sorted));

	FOR_EACH(const struct stack, stack, stacks)
		sorted[dict_number(stacks, stack)] = *stack;
	sort_array(sorted, stacks->count, sizeof(*sorted), stack_order);

	for (uint32_t i = 0; i < stacks->count; i++) {
		int r = hand_over(lister, json_of_stack(lister, &sorted[i]));

		if (r < 0)
			return r;
	}
	return 0;
}

static json *json_of_register(const struct register_summary *summary)
{
	json *object = json_new();

	json_set_number(object, "samples", summary->samples);
	json_set_hex(object, "min", summary->min);
	json_set_hex(object, "max", summary->max);
	json_set_hex(object, "ever_set", summary->ever_set);
	json_set_hex(object, "always_set", summary->always_set);
	return object;
}

/* Makes one item for each sampled instruction that has the value of any register. */
static int list_registers(struct lister *lister)
{
	const struct process *process = lister->process;
	int r;

	for (uint32_t at = 0; process->registers.count && at < process->places.count; at++) {
		json *item = NULL;

		for (uint32_t number = 0; number < REGISTER_COUNT; number++) {
			const struct register_values *values =
				dict_get(&process->registers, &(struct register_key){ at, number });

			if (values && !item)
				json_set(item = json_new(), "at", place(lister, at));
			if (values)
				json_set(item, register_names[number],
					 json_of_register(&values->summary));
		}
		r = item ? hand_over(lister, item) : 0;
		if (r < 0)
			return r;
	}
	return 0;
}

static struct view_key edge_key(const struct step *step)
{
	return (struct view_key){ step->key.from, step->key.to, NO_ROW };
}

static struct view_key range_key(const struct step *step)
{
	return (struct view_key){ step->key.to, step->key.next_from, NO_ROW };
}

static int list_edges(struct lister *lister)
{
	return list_view(lister, &(struct view_kind){ steps_edges, edge_key, "from", "to",
						      add_edge_counts });
}

static int list_ranges(struct lister *lister)
{
	return list_view(lister, &(struct view_kind){ steps_ranges, range_key, "start", "end",
						      add_range_counts });
}

static const struct {
	const char *name;
	int (*visit_items)(struct lister *lister);
	enum profile_records source;
	bool optional; /* a process that has no such records gets no list, and not an empty one */
} lists[LIST_COUNT] = {
	[LIST_EDGES] = { "edges", list_edges, PROFILE_STEPS },
	[LIST_RANGES] = { "ranges", list_ranges, PROFILE_STEPS },
	[LIST_STACKS] = { "stacks", list_stacks, PROFILE_STACKS },
	[LIST_REGISTERS] = { "registers", list_registers, PROFILE_REGISTERS, .optional = true },
};

const char *json_list_name(const struct listed_process *listed, enum list list)
{
	for (size_t i = 0; i < listed->thread_count; i++)
		if (!lists[list].optional || listed->threads[i]->records[lists[list].source].count)
			return lists[list].name;
	return NULL;
}

static int visit_rows(const struct profile *profile, const struct listed_process *listed,
		      const struct process *process, enum list list, item_visitor *visit,
		      void *context)
{
	size_t cached = min(process->places.count, CACHED_PLACES);
	AUTO_FREE struct cached_place *cache = allocate(cached, sizeof(*cache));
	struct lister lister = {
		.profile = profile,
		.listed = listed,
		.process = process,
		.cache = cache,
		.visit = visit,
		.context = context,
		.counters = sampling_config_counters(&profile->window.sampling_config),
	};
	int r = lists[list].visit_items(&lister);

	for (size_t i = 0; i < cached; i++)
		json_object_put(cache[i].text);
	return r;
}

int json_visit_list(const struct profile *profile, const struct listed_process *listed,
		    enum list list, item_visitor *visit, void *context)
{
	AUTO_PROCESS struct process scratch = process_new();

	if (!json_list_name(listed, list))
		return 0;
	if (list != LIST_STACKS)
		return visit_rows(
			profile, listed,
			join_threads(profile, listed, (struct detail){ STACKS_NONE }, &scratch),
			list, visit, context);

	for (size_t i = 0; i < listed->thread_count; i++) {
		int r = visit_rows(profile, listed, listed->threads[i], list, visit, context);

		if (r < 0)
			return r;
	}
	return 0;
}
