/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading a store's windows. Each row is verified before anything is taken from it. */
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
	const struct profiles *pending;
	struct dict binaries;
	struct dict owners;      /* of the pending windows' processes */
	struct profile *profile; /* the profile and the process that are being added to */
	struct process *process;
};

#define READ_TEXT(field, row, column) fill_text(field, sizeof(field), column_text(row, column))

void read_binary_contents(struct store *store, uint64_t id, uint64_t contents,
			  struct binary *binary)
{
	sqlite3_stmt *row;

	row = SQL(store,
		  "SELECT offset, address, size, checksum FROM segments"
		  " WHERE binary = ? AND" SEGMENT_VERIFIED,
		  number(id));
	while (sql_next(store, row)) {
		binary_add_segment(binary,
				   &(struct segment){ column_number(row, 0), column_number(row, 1),
						      column_number(row, 2) });
		contents -= column_number(row, 3);
	}

	row = SQL(store,
		  "SELECT offset, size, name, checksum FROM symbols"
		  " WHERE binary = ? AND" SYMBOL_VERIFIED,
		  number(id));
	while (sql_next(store, row)) {
		binary_add_symbol(binary, column_number(row, 0), column_number(row, 1),
				  column_text(row, 2) ?: "");
		contents -= column_number(row, 3);
	}
	if (contents)
		sql_damaged(store, "it is damaged: a symbol or a segment is missing");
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

	row = SQL(reader->store,
		  "SELECT path, build_id, fingerprint, contents FROM binaries"
		  " WHERE id = ? AND" BINARY_VERIFIED,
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
	read_binary_contents(reader->store, id, column_number(row, 3),
			     dict_row(binaries, known->number));
	return known->number;
}

static uint32_t find_mapping(uint64_t id, void *context)
{
	struct reader *reader = context;
	sqlite3_stmt *row = SQL(reader->store,
				"SELECT start_address, end_address, offset, binary FROM mappings"
				" WHERE id = ? AND" MAPPING_VERIFIED,
				number(id));
	struct mapping_key mapping;

	if (!sql_next(reader->store, row))
		return NO_ROW;

	mapping = (struct mapping_key){ column_number(row, 0), column_number(row, 1),
					column_number(row, 2), NO_ROW };
	if (column_number(row, 3) == LOST_BINARY)
		return LOST_MAPPING;
	if (column_number(row, 3))
		mapping.binary = find_binary(reader, column_number(row, 3));
	return dict_add(&reader->process->mappings, &mapping);
}

uint32_t stand_in_for_mapping(uint64_t id, void *context)
{
	struct process *process = context;

	return dict_add(&process->mappings, &(struct mapping_key){ .offset = id });
}

void read_counts(struct store *store, uint64_t id, struct process *process, mapping_finder *find,
		 void *context)
{
	sqlite3_stmt *row = SQL(
		store, "SELECT data FROM counts WHERE rowid = ? AND" COUNTS_VERIFIED, number(id));
	const void *data = sql_next(store, row) ? sqlite3_column_blob(row, 0) : NULL;

	if (!data ||
	    !counts_decode(cursor_over(data, sqlite3_column_bytes(row, 0)), process, find, context))
		sql_damaged(store, "it is damaged: a process's counts cannot be read");
}

#define FIRST_LABEL_COLUMN 8

/* Reads a process's row into `seen`. Its labels are valid until the next process is read. */
static bool read_process(struct store *store, uint64_t id, struct process *seen)
{
	sqlite3_stmt *row = SQL(store,
				"SELECT " PROCESS_COLUMNS " FROM processes"
				" WHERE id = ? AND" PROCESS_VERIFIED,
				number(id));

	if (!sql_next(store, row)) {
		sql_damaged(store, "it is damaged: a process is missing");
		return false;
	}

	*seen = (struct process){ .owner = { column_number(row, 6), column_number(row, 7) } };
	READ_TEXT(seen->key.host, row, 1);
	READ_TEXT(seen->key.boot_id, row, 2);
	seen->key.pid = (int32_t)column_number(row, 3);
	seen->key.start_time = column_number(row, 4);
	seen->key.exec_id = column_number(row, 5);
	for (int i = 0; i < LABEL_COUNT; i++)
		seen->labels[i] = (char *)column_text(row, FIRST_LABEL_COLUMN + i);
	seen->uid = column_number(row, FIRST_LABEL_COLUMN + LABEL_COUNT);
	seen->key.label_set = column_number(row, FIRST_LABEL_COLUMN + LABEL_COUNT + 1);
	return true;
}

struct owner read_owner(struct store *store, const struct process_id *key)
{
	sqlite3_stmt *row = SQL(store,
				"SELECT owner_uid, owner_gid FROM processes" OF_PROCESS
				" AND" PROCESS_VERIFIED " LIMIT 1",
				PROCESS_OF(key));

	if (!sql_next(store, row))
		return (struct owner){ OWNER_UNKNOWN, OWNER_NONE };
	return (struct owner){ column_number(row, 0), column_number(row, 1) };
}

static void read_processes(struct reader *reader, uint64_t window)
{
	sqlite3_stmt *row = SQL(reader->store, "SELECT rowid, process FROM counts WHERE window = ?",
				number(window));
	struct process seen;

	while (sql_next(reader->store, row)) {
		if (!read_process(reader->store, column_number(row, 1), &seen))
			break;
		if (reader->owners.count)
			seen.owner = owners_find(&reader->owners, &seen);
		if (!filter_takes_process(reader->filter, &seen))
			continue;

		reader->process = processes_put(&reader->profile->processes, &seen.key);
		process_describe(reader->process, &seen);
		read_counts(reader->store, column_number(row, 0), reader->process, find_mapping,
			    reader);
	}
}

void read_window_contents(struct store *store, sqlite3_stmt *row, struct window *window)
{
	uint64_t id = column_number(row, WINDOW_ID);
	uint64_t contents = SQL_RUN(
		store, "SELECT sum(checksum) FROM counts WHERE window = ? AND" COUNTS_VERIFIED,
		number(id));
	sqlite3_stmt *counter = SQL(store,
				    "SELECT name, value, checksum FROM window_counters"
				    " WHERE window = ? AND" COUNTER_VERIFIED,
				    number(id));

	while (sql_next(store, counter)) {
		char name[COUNTER_NAME_SIZE];
		uint64_t *value;

		for (size_t i = 0; (value = window_counter(window, i, name)); i++)
			if (streq(column_text(counter, 0), name))
				*value = column_number(counter, 1);
		contents += column_number(counter, 2);
	}
	if (contents != column_number(row, WINDOW_CONTENTS))
		sql_damaged(store, "it is damaged: some of a window's counts are missing");
}

void verify_window_ids(struct store *store, uint64_t sum)
{
	if (!SQL_RUN(store, "SELECT contents = ? FROM head", number(sum)))
		sql_damaged(store, "it is damaged: a window is missing");
}

struct window window_of(struct store *store, sqlite3_stmt *row)
{
	int mode = parse_choice(column_text(row, 9) ?: "", mode_names);
	struct window window = {
		.sequence = column_number(row, 3),
		.start = column_number(row, 4),
		.end = column_number(row, 5),
		.duration = column_number(row, 6),
		.summed = column_number(row, 25) != 0,
		.sampling_config = { .mode = mode < 0 ? 0 : mode,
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
	READ_TEXT(window.sampling_config.source, row, 7);
	READ_TEXT(window.reason, row, 8);
	READ_TEXT(window.sampling_config.event, row, 11);
	READ_TEXT(window.sampling_config.filter, row, 12);
	READ_TEXT(window.sampling_config.cpu_model, row, 17);
	READ_TEXT(window.sampling_config.counters, row, 18);
	return window;
}

struct parts parts_of(struct store *store, sqlite3_stmt *row)
{
	const void *encoded = sqlite3_column_blob(row, WINDOW_PARTS);
	struct parts parts = { 0 };

	if (!encoded)
		*APPEND(parts.items, parts.count) =
			(struct part){ column_number(row, 3),
				       column_number(row, WINDOW_LAST_SEQUENCE) };
	else if (!parts_decode(cursor_over(encoded, sqlite3_column_bytes(row, WINDOW_PARTS)),
			       &parts))
		sql_damaged(store, "it is damaged: a window's parts cannot be read");
	return parts;
}

uint64_t find_window(struct store *store, const struct window *window)
{
	struct parts wanted = { &(struct part){ window->sequence, window->sequence }, 1 };
	sqlite3_stmt *row =
		SQL(store,
		    "SELECT " WINDOW_COLUMNS " FROM windows"
		    " WHERE ? BETWEEN sequence AND last_sequence AND host = ? AND boot_id = ?"
		    " AND" WINDOW_VERIFIED,
		    number(window->sequence), text(window->host), text(window->boot_id));

	while (sql_next(store, row)) {
		AUTO_PARTS struct parts parts = parts_of(store, row);
		struct window stored = window_of(store, row);

		if (parts_overlap(&parts, &wanted,
				  same_sampling_config(&stored.sampling_config,
						       &window->sampling_config)))
			return column_number(row, WINDOW_ID);
	}
	return 0;
}

/* One private sample hides all of a process, whether the sample is stored yet or not. */
static void merge_owners(struct reader *reader)
{
	const struct profiles *pending = reader->pending;

	reader->owners = DICT_OF(struct whole_process);
	for (size_t i = 0; i < pending->count; i++)
		FOR_EACH(struct process, process, &pending->items[i]->processes) {
			owner_merge(&process->owner, read_owner(reader->store, &process->key));
			owners_add(&reader->owners, process);
		}
	for (size_t i = 0; i < pending->count; i++)
		FOR_EACH(struct process, process, &pending->items[i]->processes)
			process->owner = owners_find(&reader->owners, process);
}

/* Calls `take` for each stored window that the filter takes. */
static void scan_windows(struct reader *reader,
			 void (*take)(struct reader *, sqlite3_stmt *, const struct window *,
				      void *),
			 void *context)
{
	sqlite3_stmt *row = SQL(reader->store, SELECT_WINDOWS " ORDER BY id");
	uint64_t ids = 0;

	if (reader->filter->viewer && reader->pending)
		merge_owners(reader);
	while (sql_next(reader->store, row)) {
		struct window window = window_of(reader->store, row);

		ids += column_number(row, WINDOW_ID);
		if (!filter_takes_window(reader->filter, &window))
			continue;

		read_window_contents(reader->store, row, &window);
		if (filter_picks_processes(reader->filter))
			window_forget_counters(&window);
		take(reader, row, &window, context);
	}
	verify_window_ids(reader->store, ids);
	dict_clear(&reader->owners);
	dict_clear(&reader->binaries);
}

static void add_to_sum(struct reader *reader, sqlite3_stmt *row, const struct window *window,
		       void *sums)
{
	reader->profile = profiles_like(sums, window);
	window_merge(&reader->profile->window, window);
	read_processes(reader, column_number(row, WINDOW_ID));
}

struct summing {
	struct filter filter;
	const struct profiles *pending;
	struct profiles sums;
};

/* A file that holds nothing but captures is read without being asked for them. */
static bool has_only_captures(struct store *store)
{
	return !SQL_RUN(store, "SELECT 1 FROM windows WHERE capture IS NULL LIMIT 1");
}

static int sum_windows(struct store *store, void *context)
{
	struct summing *summing = context;
	const struct profiles *pending = summing->pending;
	struct reader reader = { .store = store,
				 .filter = &summing->filter,
				 .pending = pending,
				 .binaries = DICT_OF(struct known_binary) };

	profiles_clear(&summing->sums);
	sql_script(store, "BEGIN");
	if (!pending && !summing->filter.capture && has_only_captures(store) && !store->error)
		summing->filter.capture = ANY_CAPTURE;
	scan_windows(&reader, add_to_sum, &summing->sums);
	for (size_t i = 0; pending && i < pending->count; i++)
		if (!find_window(store, &pending->items[i]->window))
			profiles_merge(&summing->sums, pending->items[i], &summing->filter);
	return sql_result(store, "read");
}

int store_read(struct store *store, const struct filter *filter, const struct profiles *pending,
	       struct profiles *into)
{
	struct summing summing = { .filter = *filter, .pending = pending };
	int r = read_or_salvage(store, sum_windows, &summing);
	AUTO_PROFILES struct profiles sums = summing.sums;

	if (r < 0)
		return r;

	/* Filtering by build id and hiding the kernel need decoded counts, so a merge does them. */
	if (into->count || filter->viewer || *filter->build_id) {
		for (size_t i = 0; i < sums.count; i++)
			profiles_merge(into, sums.items[i], &summing.filter);
	} else {
		*into = (struct profiles){ TAKE(sums.items), sums.count };
		sums.count = 0;
	}
	return 0;
}

static void forget_processes(struct profile *profile)
{
	FOR_EACH(struct process, process, &profile->processes)
		process_clear(process);
	dict_clear(&profile->processes);
}

struct visit {
	window_visitor *visitor;
	void *context;
};

static void visit_window(struct reader *reader, sqlite3_stmt *row, const struct window *window,
			 void *context)
{
	AUTO_PARTS struct parts parts = parts_of(reader->store, row);
	const struct visit *visit = context;

	reader->profile->window = *window;
	read_processes(reader, column_number(row, WINDOW_ID));
	if (!reader->store->error)
		visit->visitor(reader->profile, &parts, visit->context);
	forget_processes(reader->profile);
}

void read_each_window(struct store *store, const struct filter *filter,
		      const struct profiles *pending, window_visitor *visit, void *context)
{
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	struct reader reader = { .store = store,
				 .filter = filter,
				 .pending = pending,
				 .binaries = DICT_OF(struct known_binary),
				 .profile = profile };

	scan_windows(&reader, visit_window, &(struct visit){ visit, context });
	for (size_t i = 0; pending && i < pending->count; i++)
		if (filter_takes_window(filter, &pending->items[i]->window) &&
		    !find_window(store, &pending->items[i]->window))
			visit(pending->items[i], NULL, context);
}

int store_read_queue(struct store *store, queue_visitor *visit, void *context)
{
	CLEANUP(profile_free) struct profile *profile = profile_new(&(struct window){ 0 });
	struct reader reader = { .store = store,
				 .filter = &(struct filter){ 0 },
				 .binaries = DICT_OF(struct known_binary),
				 .profile = profile };
	sqlite3_stmt *row;

	sql_script(store, "BEGIN");
	row = SQL(store, "SELECT " WINDOW_COLUMNS ", pinned > 1 FROM windows"
			 " WHERE" WINDOW_VERIFIED " AND pinned ORDER BY pinned, id");
	for (bool more = true; more && sql_next(store, row); forget_processes(profile)) {
		profile->window = window_of(store, row);
		read_window_contents(store, row, &profile->window);
		read_processes(&reader, column_number(row, WINDOW_ID));
		more = !store->error &&
		       visit(profile, column_number(row, WINDOW_COLUMN_COUNT), context);
	}
	dict_clear(&reader.binaries);
	return sql_result(store, "read");
}
