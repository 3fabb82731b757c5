/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding windows to a store. */
#include "lib/store/rows.h"

static struct sql_value text_or_null(const char *value)
{
	return text(*value ? value : NULL);
}

uint64_t write_window(struct store *store, const struct profile *profile)
{
	const struct window *window = &profile->window;
	const struct recipe *recipe = &window->recipe;
	struct books totals = profile_totals(profile);

	return SQL_RUN(store,
		       "INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
		       " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?3, ?22, 0, ?23) RETURNING id",
		       text(window->host), text(window->boot_id), number(window->sequence),
		       number_or_null(window->start), number_or_null(window->end),
		       number_or_null(window->duration), text(recipe->source),
		       text_or_null(window->reason), text(mode_names[recipe->mode]),
		       number(recipe->predicted), text_or_null(recipe->event),
		       text_or_null(recipe->filter), number_or_null(recipe->depth),
		       number(recipe->callers), number_or_null(recipe->frequency),
		       number_or_null(recipe->period), number_or_null(books_mean_period(&totals)),
		       text_or_null(recipe->cpu_model), text_or_null(recipe->counters),
		       number_or_null(recipe->capture), number_or_null(recipe->slowdown),
		       number(store->now), number(store->queueing));
}

void write_window_counters(struct store *store, uint64_t id, struct window window)
{
	char name[COUNTER_NAME_SIZE];
	uint64_t *value;

	for (size_t i = 0; (value = window_counter(&window, i, name)); i++)
		if (*value)
			SQL_RUN(store, "INSERT INTO window_counters VALUES (?, ?, ?)", number(id),
				text(name), number(*value));
}

/* The update changes nothing; it is there to make the statement give the id. */
uint64_t write_binary(struct store *store, const struct binary *binary)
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
	bool keeps_names;

	while (sql_next(store, row)) {
		id = column_number(row, 0);
		owner_merge(&owner, (struct owner){ column_number(row, 1), column_number(row, 2) });
	}

	/* Seen only within an exec, it may have had the next program's names. */
	keeps_names = id && process->owner.uid == OWNER_UNKNOWN;
	return SQL_RUN(store,
		       "INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?, ?7, ?8, ?, ?, ?, ?, ?, ?)"
		       " ON CONFLICT DO UPDATE SET owner_uid = ?7, owner_gid = ?8, uid = ?14,"
		       " comm = coalesce(?9, comm), exe = coalesce(?10, exe),"
		       " cgroup = coalesce(?11, cgroup), unit = coalesce(?12, unit),"
		       " container = coalesce(?13, container) RETURNING id",
		       number_or_null(id), text(key->host), text(key->boot_id), number(key->pid),
		       number(key->start_time), number(key->exec_id), number(owner.uid),
		       number(owner.gid), text(keeps_names ? NULL : labels[LABEL_COMM]),
		       text(keeps_names ? NULL : labels[LABEL_EXE]), text(labels[LABEL_CGROUP]),
		       text(labels[LABEL_UNIT]), text(labels[LABEL_CONTAINER]),
		       number(process->uid));
}

void insert_counts(struct store *store, uint64_t window, uint64_t process_id,
		   const struct process *process, const uint64_t *mapping_ids)
{
	AUTO_BUFFER struct buffer data = { 0 };

	counts_encode(process, mapping_ids, &data);
	SQL_RUN(store, "INSERT INTO counts VALUES (?, ?, ?, ?, ?)", number(window),
		number(process_id), number(process->books.count[COUNT_SAMPLES]),
		number(process->books.count[COUNT_BRANCHES]), blob(&data));
}

void write_counts(struct store *store, uint64_t window, const struct process *process,
		  const uint64_t *binary_ids)
{
	AUTO_FREE uint64_t *mapping_ids = allocate(process->mappings.count, sizeof(uint64_t));
	uint64_t id = write_process(store, process);

	FOR_EACH(const struct mapping_key, mapping, &process->mappings)
		mapping_ids[dict_number(&process->mappings, mapping)] =
			SQL_RUN(store,
				"INSERT INTO mappings VALUES (NULL, ?, ?, ?, ?, ?, ?6)"
				" ON CONFLICT DO UPDATE SET last_window = max(last_window, ?6) "
				"RETURNING id",
				number(id), number(mapping->start), number(mapping->end),
				number(mapping->offset),
				number(mapping->binary == NO_ROW ? 0 : binary_ids[mapping->binary]),
				number(window));
	insert_counts(store, window, id, process, mapping_ids);
}

/* One that has been merged keeps the date of the whole. */
static void redate(struct store *store, const struct window *window)
{
	SQL_RUN(store,
		"UPDATE windows SET start_time = ?, end_time = ?, stored_at = ?, pinned = ?"
		" WHERE host = ? AND boot_id = ? AND sequence = ? AND last_sequence = sequence",
		number_or_null(window->start), number_or_null(window->end), number(store->now),
		number(store->queueing), text(window->host), text(window->boot_id),
		number(window->sequence));
}

static void write_profile(struct store *store, const struct profile *profile)
{
	AUTO_FREE uint64_t *binary_ids = allocate(profile->binaries.count, sizeof(uint64_t));
	uint64_t window;

	if (has_window(store, &profile->window)) {
		redate(store, &profile->window);
		return;
	}

	window = write_window(store, profile);
	write_window_counters(store, window, profile->window);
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

uint64_t store_set_clock(struct store *store, uint64_t now)
{
	return store->now = most(now, SQL_RUN(store, "SELECT max(stored_at) FROM windows"));
}
