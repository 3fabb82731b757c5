/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Merges old windows into coarser ones. A steady program takes the same branches in each window,
 * so the sum is little larger than one of its parts, and as quick to read. The same goes for the
 * brief processes of one program, and for the threads of a pool, which are summed too.
 *
 * Only windows of one host, boot and sampling configuration are merged, and none that waits for
 * upload. Each merge is one transaction, and holds one process in memory at a time.
 */
#include "lib/store/read_plan.h"

/* A process counts as brief unless it lived for 1/LASTING_PART of the merged span. */
#define LASTING_PART 20

/* Windows older than `age` are merged into spans of `span`, both in units of `merge_after`. */
static const struct tier {
	uint64_t span;
	uint64_t age;
} tiers[] = { { 144, 288 }, { 6, 12 }, { 1, 1 } };

static bool may_join(const struct window *sum, const struct window *window)
{
	return streq(sum->host, window->host) && streq(sum->boot_id, window->boot_id) &&
	       same_sampling_config(&sum->sampling_config, &window->sampling_config);
}

/* Gives the id of the first window in a span that is due for merging, or 0. */
static uint64_t find_due(struct store *store, uint64_t span, uint64_t age)
{
	return SQL_RUN(store,
		       "SELECT min(id) FROM windows WHERE grain < ?1 AND NOT pinned AND start_time"
		       " GROUP BY start_time / ?1 HAVING max(stored_at) < ?2 ORDER BY 1 LIMIT 1",
		       number(span), number(store->now - min(store->now, age)));
}

/*
 * Plans the windows that are merged into the first, and lists them in the table `merged`. A sum
 * covers a span of time, so it ends at a window that must stay apart.
 */
static void gather(struct read_plan *plan, uint64_t span, uint64_t first)
{
	struct store *store = plan->store;
	sqlite3_stmt *row;

	sql_script(store, "CREATE TEMP TABLE IF NOT EXISTS merged (window INTEGER PRIMARY KEY);"
			  "DELETE FROM merged");
	row = SQL(store,
		  "SELECT " WINDOW_COLUMNS ", pinned OR grain >= ?1 FROM windows"
		  " WHERE start_time / ?1 = (SELECT start_time / ?1 FROM windows WHERE id = ?2)"
		  " AND id >= ?2 AND" WINDOW_VERIFIED " ORDER BY id",
		  number(span), number(first));
	while (sql_next(store, row)) {
		struct window window = window_of(store, row);

		if (plan->group_count && !may_join(&plan->groups[0].sum, &window))
			continue;
		if (column_number(row, WINDOW_COLUMN_COUNT))
			break;
		read_plan_add_window(plan, row, GROUP_BY_CONFIG);
		SQL_RUN(store, "INSERT INTO merged VALUES (?)", number(column_number(row, 0)));
	}
}

static uint64_t count_stored_rows(struct store *store, const struct process_id *task)
{
	return SQL_RUN(store,
		       "SELECT count(*) FROM counts WHERE process IN (SELECT id FROM processes"
		       " WHERE pid = ?1 AND start_time = ?2 AND boot_id = ?4 AND host = ?5)",
		       PROCESS_OF(task));
}

/*
 * A process is summed only if it has ended, and has no counts in other windows. So a pid finds
 * either all of its samples or none, and who may see them can no longer change.
 */
static void choose_brief_tasks(struct read_plan *plan, uint64_t span, process_test *has_ended)
{
	FOR_EACH(struct planned_task, task, &plan->tasks)
		task->summed = task->key.pid != PID_OF_SUM && !read_plan_task_matters(plan, task) &&
			       task->last_start < task->first_end + span / LASTING_PART &&
			       task->rows == count_stored_rows(plan->store, &task->key) &&
			       has_ended(&task->key);
}

static void merge_windows(struct read_plan *plan, uint64_t first, bool is_recording)
{
	const struct window *sum = &plan->groups[0].sum;
	struct store *store = plan->store;
	sqlite3_stmt *row;

	SQL_RUN(store,
		"UPDATE windows SET start_time = ?, end_time = ?, duration = ?, (stored_at, "
		"summed) ="
		" (SELECT max(stored_at), max(summed) FROM windows WHERE id IN merged)"
		" WHERE id = ?",
		number(sum->start), number(sum->end), number_or_null(sum->duration), number(first));
	set_window_parts(store, first, &plan->groups[0].parts);
	SQL_RUN(store, "DELETE FROM window_counters WHERE window = ?", number(first));
	read_plan_replace(plan, first, is_recording);

	row = SQL(store, "SELECT window FROM merged WHERE window != ?", number(first));
	while (sql_next(store, row))
		delete_window(store, column_number(row, 0));
	delete_orphans(store);
}

int store_coarsen(struct store *store, const struct retention *retention, struct upkeep *upkeep)
{
	static const struct filter everything;
	AUTO_READ_PLAN struct read_plan plan = read_plan_new(store, &everything);
	uint64_t span = 0, first = 0;
	int r;

	sql_script(store, "BEGIN IMMEDIATE");
	for (size_t i = 0; i < LENGTH(tiers) && !first; i++) {
		span = tiers[i].span * retention->merge_after;
		first = find_due(store, span, tiers[i].age * retention->merge_after);
	}
	if (first)
		gather(&plan, span, first);

	/* Leave a lone window alone: windows with the same parts must have the same rows. */
	if (plan.window_count > 1) {
		if (retention->has_ended)
			choose_brief_tasks(&plan, span, retention->has_ended);
		plan.few_threads = retention->sums_pools ? SMALL_POOL : FEW_THREADS;
		merge_windows(&plan, first, retention->is_recording);
	}
	SQL_RUN(store, "UPDATE windows SET grain = ? WHERE id = ?", number(span), number(first));

	r = sql_result(store, "merge the windows of");
	if (r < 0 || !plan.window_count)
		return r;
	upkeep->merged += plan.window_count - 1;
	return 1;
}
