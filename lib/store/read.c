/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading a store's windows, summed by recipe. */
#include "lib/base/parse.h"
#include "lib/profile/merge.h"
#include "lib/store/rows.h"

/* The number that a stored binary has in one profile. */
struct known_binary {
	struct binary_key {
		const struct profile *profile;
		uint64_t id;
	} key;
	uint32_t number;
};

struct reader {
	struct store *store;
	const struct filter *filter;
	struct dict binaries;
	struct profile *profile; /* being added to, as is the next */
	struct process *process;
};

#define READ_TEXT(field, row, column) fill_text(field, sizeof(field), column_text(row, column))

static void read_contents(struct store *store, uint64_t id, struct binary *binary)
{
	sqlite3_stmt *row;

	row = SQL(store, "SELECT offset, address, size FROM segments WHERE binary = ?", number(id));
	while (sql_next(store, row))
		binary_add_segment(binary,
				   &(struct segment){ column_number(row, 0), column_number(row, 1),
						      column_number(row, 2) });

	row = SQL(store, "SELECT offset, size, name FROM symbols WHERE binary = ?", number(id));
	while (sql_next(store, row))
		binary_add_symbol(binary, column_number(row, 0), column_number(row, 1),
				  column_text(row, 2) ?: "");
}

static uint32_t find_binary(struct reader *reader, uint64_t id)
{
	struct binary_key key = { reader->profile, id };
	struct known_binary *known = dict_get(&reader->binaries, &key);
	struct dict *binaries = &reader->profile->binaries;
	struct binary identity = { 0 };
	sqlite3_stmt *row;

	if (known)
		return known->number;

	row = SQL(reader->store, "SELECT path, build_id, fingerprint FROM binaries WHERE id = ?",
		  number(id));
	if (!sql_next(reader->store, row) || !column_text(row, 0)) {
		sql_damaged(reader->store, "it is damaged: a binary is missing");
		return NO_ROW;
	}

	identity.path = (char *)column_text(row, 0);
	READ_TEXT(identity.build_id, row, 1);
	identity.fingerprint = column_number(row, 2);
	known = dict_put(&reader->binaries, &key);
	known->number = binaries_add(binaries, &identity);
	read_contents(reader->store, id, dict_row(binaries, known->number));
	return known->number;
}

static uint32_t find_mapping(uint64_t id, void *context)
{
	struct reader *reader = context;
	sqlite3_stmt *row = SQL(reader->store,
				"SELECT start_address, end_address, offset, binary FROM mappings"
				" WHERE id = ?",
				number(id));
	struct mapping_key mapping;

	if (!sql_next(reader->store, row))
		return NO_ROW;

	mapping = (struct mapping_key){ column_number(row, 0), column_number(row, 1),
					column_number(row, 2), NO_ROW };
	if (column_number(row, 3))
		mapping.binary = find_binary(reader, column_number(row, 3));
	return dict_add(&reader->process->mappings, &mapping);
}

void read_counts(struct store *store, uint64_t id, struct process *process, mapping_finder *find,
		 void *context)
{
	sqlite3_stmt *row = SQL(store, "SELECT data FROM counts WHERE rowid = ?", number(id));
	const void *data = sql_next(store, row) ? sqlite3_column_blob(row, 0) : NULL;

	if (!data ||
	    !counts_decode(cursor_over(data, sqlite3_column_bytes(row, 0)), process, find, context))
		sql_damaged(store, "it is damaged: a process's counts cannot be read");
}

enum {
	FIRST_LABEL_COLUMN = 8
};

static void read_processes(struct reader *reader, uint64_t window)
{
	sqlite3_stmt *row =
		SQL(reader->store,
		    "SELECT counts.rowid, host, boot_id, pid, start_time, exec_id, owner_uid,"
		    " owner_gid, comm, exe, cgroup, unit, container, uid"
		    " FROM counts JOIN processes ON id = process WHERE window = ?",
		    number(window));

	while (sql_next(reader->store, row)) {
		struct process seen = { .owner = { column_number(row, 6), column_number(row, 7) } };

		READ_TEXT(seen.key.host, row, 1);
		READ_TEXT(seen.key.boot_id, row, 2);
		seen.key.pid = (int32_t)column_number(row, 3);
		seen.key.start_time = column_number(row, 4);
		seen.key.exec_id = column_number(row, 5);
		for (int i = 0; i < LABEL_COUNT; i++)
			seen.labels[i] = (char *)column_text(row, FIRST_LABEL_COLUMN + i);
		seen.uid = column_number(row, FIRST_LABEL_COLUMN + LABEL_COUNT);
		if (!filter_takes_process(reader->filter, &seen))
			continue;

		reader->process = processes_put(&reader->profile->processes, &seen.key);
		process_describe(reader->process, &seen);
		read_counts(reader->store, column_number(row, 0), reader->process, find_mapping,
			    reader);
	}
}

void read_window_counters(struct store *store, uint64_t id, struct window *window)
{
	sqlite3_stmt *row =
		SQL(store, "SELECT name, value FROM window_counters WHERE window = ?", number(id));

	while (sql_next(store, row)) {
		char name[COUNTER_NAME_SIZE];
		uint64_t *value;

		for (size_t i = 0; (value = window_counter(window, i, name)); i++)
			if (same_text(column_text(row, 0), name))
				*value = column_number(row, 1);
	}
}

struct window window_of(struct store *store, sqlite3_stmt *row)
{
	int mode = parse_choice(column_text(row, 9) ?: "", mode_names);
	struct window window = {
		.sequence = column_number(row, 3),
		.start = column_number(row, 4),
		.end = column_number(row, 5),
		.duration = column_number(row, 6),
		.recipe = { .mode = mode < 0 ? 0 : mode,
			    .predicted = column_number(row, 10) != 0,
			    .depth = column_number(row, 13),
			    .callers = column_number(row, 14),
			    .frequency = column_number(row, 15),
			    .period = column_number(row, 16),
			    .capture = column_number(row, 19),
			    .slowdown = column_number(row, 20) },
	};

	if (mode < 0)
		sql_damaged(store, error_text(mode));
	READ_TEXT(window.host, row, 1);
	READ_TEXT(window.boot_id, row, 2);
	READ_TEXT(window.recipe.source, row, 7);
	READ_TEXT(window.reason, row, 8);
	READ_TEXT(window.recipe.event, row, 11);
	READ_TEXT(window.recipe.filter, row, 12);
	READ_TEXT(window.recipe.cpu_model, row, 17);
	READ_TEXT(window.recipe.counters, row, 18);
	return window;
}

bool has_window(struct store *store, const struct window *window)
{
	return SQL_RUN(store,
		       "SELECT 1 FROM windows WHERE host = ? AND boot_id = ? AND sequence <= ?3"
		       " AND last_sequence >= ?3 LIMIT 1",
		       text(window->host), text(window->boot_id), number(window->sequence));
}

static void read_windows(struct reader *reader, struct profiles *into)
{
	sqlite3_stmt *row =
		SQL(reader->store, "SELECT " WINDOW_COLUMNS " FROM windows ORDER BY id");

	while (sql_next(reader->store, row)) {
		struct window window = window_of(reader->store, row);

		if (!filter_takes_window(reader->filter, &window))
			continue;

		if (!filter_picks_processes(reader->filter))
			read_window_counters(reader->store, column_number(row, 0), &window);
		reader->profile = profiles_like(into, &window);
		window_merge(&reader->profile->window, &window);
		read_processes(reader, column_number(row, 0));
	}
}

int store_read(struct store *store, const struct filter *filter, const struct profiles *pending,
	       struct profiles *into)
{
	struct reader reader = { store, filter, .binaries = DICT_OF(struct known_binary) };
	AUTO_PROFILES struct profiles read = { 0 };
	int r;

	sql_script(store, "BEGIN");
	read_windows(&reader, &read);
	for (size_t i = 0; pending && i < pending->count; i++)
		if (!has_window(store, &pending->items[i]->window))
			profiles_merge(&read, pending->items[i], filter);
	dict_clear(&reader.binaries);
	r = sql_result(store, "read");
	if (r < 0)
		return r;

	/* What depends on the counts themselves is left to the merge. */
	if (into->count || filter->viewer || *filter->build_id) {
		for (size_t i = 0; i < read.count; i++)
			profiles_merge(into, read.items[i], filter);
	} else {
		*into = read;
		read = (struct profiles){ 0 };
	}
	return 0;
}

static void forget_processes(struct profile *profile)
{
	FOR_EACH(struct process, process, &profile->processes)
		process_clear(process);
	dict_clear(&profile->processes);
}

int read_each_window(struct store *store, const struct filter *filter, window_visitor *visit,
		     void *context)
{
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	struct reader reader = { store, filter, DICT_OF(struct known_binary), profile };
	struct filter widened = *filter;
	sqlite3_stmt *row;

	sql_script(store, "BEGIN");
	row = SQL(store, "SELECT " WINDOW_COLUMNS ", last_sequence FROM windows ORDER BY id");
	while (sql_next(store, row)) {
		profile->window = window_of(store, row);
		widened.capture = filter->capture ?: profile->window.recipe.capture;
		if (!filter_takes_window(&widened, &profile->window))
			continue;

		if (!filter_picks_processes(filter))
			read_window_counters(store, column_number(row, 0), &profile->window);
		read_processes(&reader, column_number(row, 0));
		if (!store->error)
			visit(profile, column_number(row, sqlite3_column_count(row) - 1), context);
		forget_processes(profile);
	}
	dict_clear(&reader.binaries);
	return sql_result(store, "read");
}

int store_read_queue(struct store *store, queue_visitor *visit, void *context)
{
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	struct reader reader = { store, &(struct filter){ 0 }, DICT_OF(struct known_binary),
				 profile };
	sqlite3_stmt *row;

	sql_script(store, "BEGIN");
	row = SQL(store, "SELECT " WINDOW_COLUMNS
			 ", pinned > 1 FROM windows WHERE pinned ORDER BY pinned, id");
	for (bool more = true; more && sql_next(store, row); forget_processes(profile)) {
		profile->window = window_of(store, row);
		read_window_counters(store, column_number(row, 0), &profile->window);
		read_processes(&reader, column_number(row, 0));
		more = !store->error &&
		       visit(profile, column_number(row, sqlite3_column_count(row) - 1), context);
	}
	dict_clear(&reader.binaries);
	return sql_result(store, "read");
}
