/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Merges old windows into coarser ones. A steady program takes the same branches in each window,
 * so the sum is little larger than one of its parts, and as quick to read.
 *
 * Only windows of one host, boot and sampling configuration are merged, and none that waits for
 * upload. Each merge is one transaction, and holds one process in memory at a time.
 */
#include "lib/store/rows.h"

/* A process that outgrows this gets a further row in the same window. */
#define MAX_ITEMS_A_ROW 250000

/* Windows older than `age` are merged into spans of `span`, both in units of `merge_after`. */
static const struct tier {
	uint64_t span;
	uint64_t age;
} tiers[] = { { 144, 288 }, { 6, 12 }, { 1, 1 } };

/* The windows being merged, which are listed in the table `merged`. */
struct group {
	uint64_t id; /* of the first, which becomes the sum */
	uint64_t count;
	struct window sum;
	struct parts parts;
	struct counters counters;
};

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

/* Collects the group. A sum covers a span of time, so it ends at a window that must stay apart. */
static void gather(struct store *store, uint64_t span, struct group *group)
{
	sqlite3_stmt *row =
		SQL(store,
		    "SELECT " WINDOW_COLUMNS ", pinned OR grain >= ?1 FROM windows"
		    " WHERE start_time / ?1 = (SELECT start_time / ?1 FROM windows WHERE id = ?2)"
		    " AND id >= ?2 AND" WINDOW_VERIFIED " ORDER BY id",
		    number(span), number(group->id));

	while (sql_next(store, row)) {
		AUTO_PARTS struct parts parts = parts_of(store, row);
		struct window window = window_of(store, row);

		if (group->count && !may_join(&group->sum, &window))
			continue;
		if (column_number(row, WINDOW_COLUMN_COUNT))
			break;
		read_window_contents(store, row, &window);
		parts_add(&group->parts, &parts);
		if (group->count++)
			window_merge(&group->sum, &window);
		else
			group->sum = window;
		SQL_RUN(store, "INSERT INTO merged VALUES (?)", number(column_number(row, 0)));
	}
}

static void emit(struct store *store, struct group *group, uint64_t id, struct process *process)
{
	AUTO_FREE uint64_t *mapping_ids = allocate(process->mappings.count, sizeof(uint64_t));

	FOR_EACH(const struct mapping_key, mapping, &process->mappings)
		mapping_ids[dict_number(&process->mappings, mapping)] = mapping->offset;
	insert_counts(store, group->id, id, process, mapping_ids);
	counters_add(&group->counters, &process->counters);
	process_clear(process);
	process->counters = (struct counters){ 0 };
}

static void merge_counts(struct store *store, struct group *group)
{
	AUTO_DICT struct dict processes = DICT_OF(struct process);
	struct process *process = processes_put(&processes, &(struct process_id){ .pid = 0 });
	uint64_t held = 0;
	sqlite3_stmt *row;

	sql_script(store,
		   "INSERT INTO sources SELECT process, rowid FROM counts WHERE window IN merged");
	row = SQL(store, "SELECT process, counts FROM sources ORDER BY process, counts");
	while (sql_next(store, row)) {
		if (held &&
		    (held != column_number(row, 0) || process_items(process) > MAX_ITEMS_A_ROW))
			emit(store, group, held, process);
		held = column_number(row, 0);
		read_counts(store, column_number(row, 1), process, stand_in_for_mapping, process);
		SQL_RUN(store, "DELETE FROM counts WHERE rowid = ?", number(column_number(row, 1)));
	}
	if (held)
		emit(store, group, held, process);
}

static void merge_windows(struct store *store, struct group *group)
{
	const struct window *sum = &group->sum;
	sqlite3_stmt *row;

	counters_add(&group->counters, &sum->unattributed);
	SQL_RUN(store,
		"UPDATE windows SET start_time = ?, end_time = ?, duration = ?, mean_period = ?,"
		" (stored_at, summed) ="
		" (SELECT max(stored_at), max(summed) FROM windows WHERE id IN merged)"
		" WHERE id = ?",
		number(sum->start), number(sum->end), number_or_null(sum->duration),
		number_or_null(counters_mean_period(&group->counters)), number(group->id));
	set_window_parts(store, group->id, &group->parts);

	row = SQL(store, "SELECT window FROM merged WHERE window != ?", number(group->id));
	while (sql_next(store, row))
		delete_window(store, column_number(row, 0));
	SQL_RUN(store, "DELETE FROM window_counters WHERE window = ?", number(group->id));
	write_window_counters(store, group->id, *sum);
	seal_window(store, group->id);
}

static void merge_group(struct store *store, uint64_t span, struct group *group)
{
	sql_script(store, "CREATE TEMP TABLE IF NOT EXISTS merged (window INTEGER PRIMARY KEY);"
			  "CREATE TEMP TABLE IF NOT EXISTS sources (process, counts);"
			  "DELETE FROM merged; DELETE FROM sources");
	gather(store, span, group);
	if (group->count > 1) {
		merge_counts(store, group);
		merge_windows(store, group);
	}
	SQL_RUN(store, "UPDATE windows SET grain = ? WHERE id = ?", number(span),
		number(group->id));
}

int store_coarsen(struct store *store, const struct retention *retention, struct upkeep *upkeep)
{
	struct group group = { 0 };
	uint64_t span = 0;
	int r;

	sql_script(store, "BEGIN IMMEDIATE");
	for (size_t i = 0; i < LENGTH(tiers) && !group.id; i++) {
		span = tiers[i].span * retention->merge_after;
		group.id = find_due(store, span, tiers[i].age * retention->merge_after);
	}
	if (group.id)
		merge_group(store, span, &group);
	parts_clear(&group.parts);

	r = sql_result(store, "merge the windows of");
	if (r < 0 || !group.count)
		return r;
	upkeep->merged += group.count - 1;
	return 1;
}
