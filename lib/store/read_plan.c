/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/read_plan.h"

#include "lib/profile/program.h"
#include "lib/profile/threads.h"

/* A process stays apart from its program's sum if it has 1/MATTERING_PART of the samples. */
#define MATTERING_PART 10

/* Processes are summed by program only if the selection has more than this many. */
#define FEW_PROCESSES 64

struct target {
	struct digest key; /* a digest of a struct process_id */
	bool ran_binary;   /* ran the binary that the filter names */
};

struct known_process {
	uint64_t key; /* the process's id in the store */
	bool taken;
	struct planned_row row; /* the fields that all its rows share */
};

struct id {
	uint64_t key;
};

struct read_plan read_plan_new(struct store *store, const struct filter *filter)
{
	return (struct read_plan){ .store = store,
				   .filter = filter,
				   .tasks = DICT_OF(struct planned_task),
				   .targets = DICT_OF(struct target),
				   .processes = DICT_OF(struct known_process),
				   .owners = DICT_OF(struct whole_process) };
}

void read_plan_clear(struct read_plan *plan)
{
	for (size_t i = 0; i < plan->group_count; i++)
		parts_clear(&plan->groups[i].parts);
	free(plan->groups);
	free(plan->windows);
	free(plan->rows);
	dict_clear(&plan->tasks);
	dict_clear(&plan->targets);
	dict_clear(&plan->processes);
	dict_clear(&plan->owners);
	read_plan_clear_threads(plan);
}

static uint32_t add_to_group(struct read_plan *plan, const struct window *window,
			     enum grouping grouping)
{
	for (size_t i = 0; grouping == GROUP_BY_CONFIG && i < plan->group_count; i++) {
		struct window *sum = &plan->groups[i].sum;

		if (same_sampling_config(&sum->sampling_config, &window->sampling_config)) {
			window_merge(sum, window);
			return i;
		}
	}
	APPEND(plan->groups, plan->group_count)->sum = *window;
	return plan->group_count - 1;
}

static struct planned_window *begin_window(struct read_plan *plan, struct window *window,
					   enum grouping grouping)
{
	struct planned_window *planned = APPEND(plan->windows, plan->window_count);

	if (filter_picks_processes(plan->filter))
		window_forget_counters(window);
	*planned = (struct planned_window){ .group = add_to_group(plan, window, grouping),
					    .start = window->start,
					    .end = window->end,
					    .duration = window->duration };
	return planned;
}

static uint32_t target_number(struct read_plan *plan, const struct process_id *id)
{
	struct digest key = { 0 };

	digest_bytes(&key, id, sizeof(*id));
	return dict_add(&plan->targets, &key);
}

static struct planned_row row_of_process(struct read_plan *plan, const struct process *process)
{
	struct process joined = process_with_thread(process, NULL), program = program_of(&joined);
	struct process_id task = process_whole_id(process);
	struct planned_row row = { .process = target_number(plan, &joined.key), .thread = NO_ROW };

	if (!plan->filter->detail.without_threads) {
		row.thread = read_plan_add_thread(plan, process->labels[LABEL_THREAD]);
		row.is_named = thread_is_named(process);
	}
	task.exec_id = 0;
	row.task = dict_add(&plan->tasks, &task);
	row.program = target_number(plan, &program.key);
	return row;
}

/* Adds a row to the window that was begun last. */
static void add_row(struct read_plan *plan, struct planned_row row)
{
	const struct planned_window *window = &plan->windows[plan->window_count - 1];
	struct planned_task *task = dict_row(&plan->tasks, row.task);

	row.window = plan->window_count - 1;
	row.group = window->group;
	row.order = plan->row_count;
	*APPEND(plan->rows, plan->row_count) = row;

	plan->samples += row.samples;
	task->samples += row.samples;
	task->first_end = task->rows++ ? min(task->first_end, window->end) : window->end;
	task->last_start = max(task->last_start, window->start);
}

static struct process stored_process(const struct read_plan *plan, uint64_t id)
{
	struct process process = read_process(plan->store, id);

	if (plan->owners.count)
		process.owner = owners_find(&plan->owners, &process);
	return process;
}

struct process read_plan_row_process(const struct read_plan *plan, const struct planned_row *row)
{
	return row->pending ? *row->pending : stored_process(plan, row->process_id);
}

static const struct known_process *meet_process(struct read_plan *plan, uint64_t id)
{
	struct known_process *known = dict_get(&plan->processes, &id);
	struct process process;

	if (known)
		return known;

	process = stored_process(plan, id);
	known = dict_put(&plan->processes, &id);
	known->taken = filter_takes_process(plan->filter, &process);
	if (known->taken)
		known->row = row_of_process(plan, &process);
	known->row.process_id = id;
	return known;
}

void read_plan_add_window(struct read_plan *plan, sqlite3_stmt *row, enum grouping grouping)
{
	struct window window = window_of(plan->store, row);
	AUTO_PARTS struct parts parts = parts_of(plan->store, row);
	sqlite3_stmt *counts;
	uint32_t group;

	read_window_contents(plan->store, row, &window);
	group = begin_window(plan, &window, grouping)->group;
	parts_add(&plan->groups[group].parts, &parts);

	counts = SQL(plan->store, "SELECT rowid, process, samples FROM counts WHERE window = ?",
		     number(column_number(row, WINDOW_ID)));
	while (sql_next(plan->store, counts)) {
		const struct known_process *known = meet_process(plan, column_number(counts, 1));
		struct planned_row planned = known->row;

		planned.id = column_number(counts, 0);
		planned.samples = column_number(counts, 2);
		if (known->taken)
			add_row(plan, planned);
	}
}

static void add_pending(struct read_plan *plan, const struct profile *profile,
			enum grouping grouping)
{
	struct window window = profile->window;

	begin_window(plan, &window, grouping)->pending = profile;
	FOR_EACH(const struct process, process, &profile->processes) {
		struct planned_row row;

		if (!filter_takes_process(plan->filter, process))
			continue;
		row = row_of_process(plan, process);
		row.pending = process;
		row.samples = process->counters.count[COUNT_SAMPLES];
		add_row(plan, row);
	}
}

/* One private sample hides all of a process, whether the sample is stored yet or not. */
static void merge_owners(struct read_plan *plan, const struct profiles *pending)
{
	for (size_t i = 0; i < pending->count; i++)
		FOR_EACH(struct process, process, &pending->items[i]->processes) {
			owner_merge(&process->owner, read_owner(plan->store, &process->key));
			owners_add(&plan->owners, process);
		}
	for (size_t i = 0; i < pending->count; i++)
		FOR_EACH(struct process, process, &pending->items[i]->processes)
			process->owner = owners_find(&plan->owners, process);
}

/* Lists the stored mappings of the filter's binary, and the processes that have one. */
static void find_mappings(const struct read_plan *plan, struct dict *mappings,
			  struct dict *processes)
{
	AUTO_DICT struct dict binaries = DICT_OF(struct id);
	sqlite3_stmt *row;

	row = SQL(plan->store, "SELECT id, build_id FROM binaries WHERE" BINARY_VERIFIED);
	while (sql_next(plan->store, row))
		if (build_id_matches(column_text(row, 1) ?: "", plan->filter->build_id))
			dict_add(&binaries, &(uint64_t){ column_number(row, 0) });

	row = SQL(plan->store, "SELECT id, process, binary FROM mappings WHERE" MAPPING_VERIFIED);
	while (sql_next(plan->store, row)) {
		if (!dict_get(&binaries, &(uint64_t){ column_number(row, 2) }))
			continue;
		dict_add(mappings, &(uint64_t){ column_number(row, 0) });
		dict_add(processes, &(uint64_t){ column_number(row, 1) });
	}
}

static bool row_has_mapping(const struct read_plan *plan, const struct planned_row *row,
			    const struct dict *mappings)
{
	AUTO_PROCESS struct process process = process_new();

	read_counts(plan->store, row->id, 0, &process, stand_in_for_mapping, &process);
	FOR_EACH(const struct mapping_key, stand_in, &process.mappings)
		if (dict_get(mappings, &stand_in->offset))
			return true;
	return false;
}

/* A process that ran the binary in one of the windows is taken in all of them. */
static void keep_processes_in_binary(struct read_plan *plan)
{
	AUTO_DICT struct dict mappings = DICT_OF(struct id), processes = DICT_OF(struct id);
	struct target *targets = plan->targets.rows;
	size_t kept = 0;

	find_mappings(plan, &mappings, &processes);
	for (size_t i = 0; i < plan->row_count; i++) {
		const struct planned_row *row = &plan->rows[i];
		bool *ran_binary = &targets[row->process].ran_binary;

		if (!*ran_binary && row->pending)
			*ran_binary = filter_takes_code(
				plan->filter, plan->windows[row->window].pending, row->pending);
		else if (!*ran_binary && dict_get(&processes, &row->process_id))
			*ran_binary = row_has_mapping(plan, row, &mappings);
	}

	for (size_t i = 0; i < plan->row_count; i++) {
		const struct planned_row *row = &plan->rows[i];
		struct planned_task *task = dict_row(&plan->tasks, row->task);

		if (targets[row->process].ran_binary) {
			plan->rows[kept++] = *row;
			continue;
		}
		plan->samples -= row->samples;
		task->samples -= row->samples;
		task->rows--;
	}
	plan->row_count = kept;
}

bool read_plan_task_matters(const struct read_plan *plan, const struct planned_task *task)
{
	return task->samples >= plan->samples / MATTERING_PART;
}

static void sum_small_tasks(struct read_plan *plan)
{
	size_t count = 0;

	FOR_EACH(const struct planned_task, task, &plan->tasks)
		count += task->rows > 0;
	FOR_EACH(struct planned_task, task, &plan->tasks)
		task->summed = count > FEW_PROCESSES && !read_plan_task_matters(plan, task);
}

void read_plan_select(struct read_plan *plan, const struct profiles *pending,
		      enum grouping grouping)
{
	const struct filter *filter = plan->filter;
	sqlite3_stmt *row = SQL(plan->store, SELECT_WINDOWS " ORDER BY id");
	uint64_t ids = 0;

	plan->pending = pending;
	if (filter->viewer && pending)
		merge_owners(plan, pending);
	while (sql_next(plan->store, row)) {
		struct window window = window_of(plan->store, row);

		ids += column_number(row, WINDOW_ID);
		if (filter_takes_window(filter, &window))
			read_plan_add_window(plan, row, grouping);
	}
	verify_window_ids(plan->store, ids);

	for (size_t i = 0; pending && i < pending->count; i++)
		if (filter_takes_window(filter, &pending->items[i]->window) &&
		    !find_window(plan->store, &pending->items[i]->window))
			add_pending(plan, pending->items[i], grouping);

	if (*filter->build_id)
		keep_processes_in_binary(plan);
	if (filter->detail.by_program)
		sum_small_tasks(plan);
	if (filter->detail.by_program && detail_record_kinds(&filter->detail))
		plan->few_threads = FEW_THREADS;
}

static int row_order(const void *left, const void *right)
{
	const struct planned_row *a = left, *b = right;
	int order = compare_numbers(a->group, b->group) ?: compare_numbers(a->target, b->target);

	return order ?: compare_numbers(a->thread, b->thread) ?: compare_numbers(a->order, b->order);
}

void read_plan_sort(struct read_plan *plan)
{
	for (size_t i = 0; i < plan->row_count; i++) {
		struct planned_row *row = &plan->rows[i];
		const struct planned_task *task = dict_row(&plan->tasks, row->task);

		row->target = task->summed ? row->program : row->process;
	}
	if (plan->few_threads)
		read_plan_sum_threads(plan);
	sort_array(plan->rows, plan->row_count, sizeof(*plan->rows), row_order);
}
