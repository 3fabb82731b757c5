/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding windows to a store, and deleting old ones. */
#include "lib/store/codec.h"
#include "lib/store/sql.h"

/* Each round of pruning by size deletes this part of the windows. */
#define PRUNE_FRACTION 20

static struct sql_value text_or_null(const char *value)
{
	return text(*value ? value : NULL);
}

/* Gives 0 if the window is there already. */
static uint64_t write_window(struct store *store, const struct profile *profile)
{
	const struct window *window = &profile->window;
	const struct recipe *recipe = &window->recipe;
	struct books totals = profile_totals(profile);

	return SQL_RUN(store,
		       "INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
		       "?, ?, ?, ?, ?, ?, ?)"
		       " ON CONFLICT DO NOTHING RETURNING id",
		       text(window->host), text(window->boot_id), number(window->sequence),
		       number_or_null(window->start), number_or_null(window->end),
		       number_or_null(window->duration), text(recipe->source),
		       text_or_null(window->reason), text(mode_names[recipe->mode]),
		       number(recipe->predicted), text_or_null(recipe->event),
		       text_or_null(recipe->filter), number_or_null(recipe->depth),
		       number(recipe->callers), number_or_null(recipe->frequency),
		       number_or_null(recipe->period), number_or_null(books_mean_period(&totals)),
		       text_or_null(recipe->cpu_model), text_or_null(recipe->counters),
		       number_or_null(recipe->capture));
}

static void write_counters(struct store *store, uint64_t id, struct window window)
{
	char name[COUNTER_NAME_SIZE];
	uint64_t *value;

	for (size_t i = 0; (value = window_counter(&window, i, name)); i++)
		if (*value)
			SQL_RUN(store, "INSERT INTO window_counters VALUES (?, ?, ?)", number(id),
				text(name), number(*value));
}

/* The update changes nothing; it is there to make the statement give the id. */
static uint64_t write_binary(struct store *store, const struct binary *binary)
{
	uint64_t id =
		SQL_RUN(store,
			"INSERT INTO binaries VALUES (NULL, ?, ?, ?)"
			" ON CONFLICT DO UPDATE SET fingerprint = fingerprint RETURNING id",
			text(binary->path), text(binary->build_id), number(binary->fingerprint));

	for (size_t i = 0; i < binary->segment_count; i++)
		SQL_RUN(store, "INSERT OR IGNORE INTO segments VALUES (?, ?, ?, ?)", number(id),
			number(binary->segments[i].offset), number(binary->segments[i].address),
			number(binary->segments[i].size));
	for (size_t i = 0; i < binary->symbol_count; i++)
		SQL_RUN(store,
			"INSERT INTO symbols VALUES (?, ?, ?3, ?4)"
			" ON CONFLICT DO UPDATE SET size = ?3, name = ?4 WHERE name = '' AND ?4 != "
			"''",
			number(id), number(binary->symbols[i].offset),
			number(binary->symbols[i].size), text(binary->symbols[i].name));
	return id;
}

static uint64_t write_process(struct store *store, const struct process *process)
{
	const struct process_id *key = &process->key;
	char *const *labels = process->labels;
	struct owner owner = process->owner;
	sqlite3_stmt *row = SQL(store,
				"SELECT id, owner_uid, owner_gid FROM processes WHERE pid = ?"
				" AND start_time = ? AND exec_id = ? AND boot_id = ? AND host = ?",
				number(key->pid), number(key->start_time), number(key->exec_id),
				text(key->boot_id), text(key->host));
	uint64_t id = 0;

	while (sql_next(store, row)) {
		id = column_number(row, 0);
		owner_merge(&owner, (struct owner){ column_number(row, 1), column_number(row, 2) });
	}

	return SQL_RUN(store,
		       "INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?, ?7, ?8, ?, ?, ?, ?, ?, ?)"
		       " ON CONFLICT DO UPDATE SET owner_uid = ?7, owner_gid = ?8, uid = ?14,"
		       " comm = coalesce(?9, comm), exe = coalesce(?10, exe),"
		       " cgroup = coalesce(?11, cgroup), unit = coalesce(?12, unit),"
		       " container = coalesce(?13, container) RETURNING id",
		       number_or_null(id), text(key->host), text(key->boot_id), number(key->pid),
		       number(key->start_time), number(key->exec_id), number(owner.uid),
		       number(owner.gid), text(labels[LABEL_COMM]), text(labels[LABEL_EXE]),
		       text(labels[LABEL_CGROUP]), text(labels[LABEL_UNIT]),
		       text(labels[LABEL_CONTAINER]), number(process->uid));
}

static void write_counts(struct store *store, uint64_t window, const struct process *process,
			 const uint64_t *binary_ids)
{
	AUTO_FREE uint64_t *mapping_ids = allocate(process->mappings.count, sizeof(uint64_t));
	AUTO_BUFFER struct buffer data = { 0 };
	uint64_t id = write_process(store, process);

	FOR_EACH(const struct mapping_key, mapping, &process->mappings)
		mapping_ids[dict_number(&process->mappings, mapping)] = SQL_RUN(
			store,
			"INSERT INTO mappings VALUES (NULL, ?, ?, ?, ?, ?)"
			" ON CONFLICT DO UPDATE SET process = process RETURNING id",
			number(id), number(mapping->start), number(mapping->end),
			number(mapping->offset),
			number(mapping->binary == NO_ROW ? 0 : binary_ids[mapping->binary]));

	counts_encode(process, mapping_ids, &data);
	SQL_RUN(store, "INSERT INTO counts VALUES (?, ?, ?, ?, ?)", number(window), number(id),
		number(process->books.count[COUNT_SAMPLES]),
		number(process->books.count[COUNT_BRANCHES]), blob(&data));
}

static void write_profile(struct store *store, const struct profile *profile)
{
	AUTO_FREE uint64_t *binary_ids = allocate(profile->binaries.count, sizeof(uint64_t));
	uint64_t window = write_window(store, profile);

	if (!window) {
		SQL_RUN(store,
			"UPDATE windows SET start_time = ?, end_time = ?"
			" WHERE host = ? AND boot_id = ? AND sequence = ?",
			number_or_null(profile->window.start), number_or_null(profile->window.end),
			text(profile->window.host), text(profile->window.boot_id),
			number(profile->window.sequence));
		return;
	}

	write_counters(store, window, profile->window);
	for (uint32_t i = 0; i < profile->binaries.count; i++)
		binary_ids[i] = write_binary(store, dict_row(&profile->binaries, i));
	FOR_EACH(const struct process, process, &profile->processes)
		write_counts(store, window, process, binary_ids);
}

int store_write(struct store *store, const struct profiles *profiles)
{
	sql_script(store, "BEGIN IMMEDIATE");
	for (size_t i = 0; i < profiles->count; i++)
		write_profile(store, profiles->items[i]);
	return sql_result(store, "write");
}

/* Gives the number of windows that the last statement deleted, after deleting what they used. */
static uint64_t delete_orphans(struct store *store)
{
	uint64_t windows = store->error ? 0 : sqlite3_changes(store->database);

	if (windows)
		sql_script(
			store,
			"DELETE FROM counts WHERE window NOT IN (SELECT id FROM windows);"
			"DELETE FROM window_counters WHERE window NOT IN (SELECT id FROM windows);"
			"DELETE FROM processes WHERE id NOT IN (SELECT process FROM counts);"
			"DELETE FROM mappings WHERE process NOT IN (SELECT id FROM processes);"
			"DELETE FROM binaries WHERE id NOT IN (SELECT binary FROM mappings);"
			"DELETE FROM segments WHERE binary NOT IN (SELECT id FROM binaries);"
			"DELETE FROM symbols WHERE binary NOT IN (SELECT id FROM binaries);"
			"PRAGMA incremental_vacuum");
	return windows;
}

static uint64_t size_of(struct store *store)
{
	return SQL_RUN(store, "PRAGMA page_count") * SQL_RUN(store, "PRAGMA page_size");
}

int store_prune(struct store *store, uint64_t ended_before, uint64_t size_limit, uint64_t *deleted)
{
	uint64_t count;
	int r;

	sql_script(store, "BEGIN IMMEDIATE");
	SQL_RUN(store, "DELETE FROM windows WHERE end_time < ?", number(ended_before));
	count = delete_orphans(store);

	for (uint64_t round = 1; round && size_of(store) > size_limit; count += round) {
		SQL_RUN(store,
			"DELETE FROM windows WHERE id IN (SELECT id FROM windows"
			" WHERE id < (SELECT max(id) FROM windows) ORDER BY id"
			" LIMIT 1 + (SELECT count(*) FROM windows) / ?)",
			number(PRUNE_FRACTION));
		round = delete_orphans(store);
	}

	r = sql_result(store, "prune");
	if (r >= 0)
		*deleted += count;
	return r;
}
