/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a store's rows as structs. Each row is verified before anything is taken from it. */
#include "lib/base/parse.h"
#include "lib/store/rows.h"

struct known_binary {
	uint64_t key; /* the binary's id in the store */
	uint32_t number;
};

struct counts_reader {
	struct store *store;
	struct profile *profile; /* holds only binaries */
	struct dict binaries;
	struct process *process; /* the process that is being loaded */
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

static uint32_t find_binary(struct counts_reader *reader, uint64_t id)
{
	struct known_binary *known = dict_get(&reader->binaries, &id);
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

	known = dict_put(&reader->binaries, &id);
	known->number = binaries_add(binaries, &identity);
	read_binary_contents(reader->store, id, column_number(row, 3),
			     dict_row(binaries, known->number));
	return known->number;
}

static uint32_t find_mapping(uint64_t id, void *context)
{
	struct counts_reader *reader = context;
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

static uint32_t skip_mapping(uint64_t id, void *context)
{
	(void)id, (void)context;
	return LOST_MAPPING;
}

uint32_t stand_in_for_mapping(uint64_t id, void *context)
{
	struct process *process = context;

	return dict_add(&process->mappings, &(struct mapping_key){ .offset = id });
}

void read_counts(struct store *store, uint64_t id, unsigned int kinds, struct process *process,
		 mapping_finder *find, void *context)
{
	sqlite3_stmt *row = SQL(
		store, "SELECT data FROM counts WHERE rowid = ? AND" COUNTS_VERIFIED, number(id));
	const void *data = sql_next(store, row) ? sqlite3_column_blob(row, 0) : NULL;

	if (data && counts_decode(cursor_over(data, sqlite3_column_bytes(row, 0)), kinds, process,
				  find, context))
		return;
	sql_damaged(store, "it is damaged: a process's counts cannot be read");
	process_clear(process);
}

struct counts_reader *counts_reader_new(struct store *store)
{
	struct counts_reader *reader = NEW(struct counts_reader);

	*reader = (struct counts_reader){ .store = store,
					  .profile = profile_new(&(struct window){ 0 }),
					  .binaries = DICT_OF(struct known_binary) };
	return reader;
}

void counts_reader_free(struct counts_reader *reader)
{
	profile_free(reader->profile);
	dict_clear(&reader->binaries);
	free(reader);
}

const struct profile *counts_reader_profile(const struct counts_reader *reader)
{
	return reader->profile;
}

void counts_reader_read(struct counts_reader *reader, uint64_t id, unsigned int kinds,
			struct process *process)
{
	reader->process = process;
	read_counts(reader->store, id, kinds, process, kinds ? find_mapping : skip_mapping, reader);
}

#define FIRST_LABEL_COLUMN 8

struct process read_process(struct store *store, uint64_t id)
{
	struct process seen = process_new();
	sqlite3_stmt *row = SQL(store,
				"SELECT " PROCESS_COLUMNS " FROM processes"
				" WHERE id = ? AND" PROCESS_VERIFIED,
				number(id));

	if (!sql_next(store, row)) {
		sql_damaged(store, "it is damaged: a process is missing");
		return seen;
	}

	seen.owner = (struct owner){ column_number(row, 6), column_number(row, 7) };
	READ_TEXT(seen.key.host, row, 1);
	READ_TEXT(seen.key.boot_id, row, 2);
	seen.key.pid = (int32_t)column_number(row, 3);
	seen.key.start_time = column_number(row, 4);
	seen.key.exec_id = column_number(row, 5);
	for (int i = 0; i < LABEL_THREAD; i++)
		seen.labels[i] = (char *)column_text(row, FIRST_LABEL_COLUMN + i);
	seen.uid = column_number(row, FIRST_LABEL_COLUMN + LABEL_THREAD);
	seen.key.label_set = column_number(row, FIRST_LABEL_COLUMN + LABEL_THREAD + 1);
	seen.labels[LABEL_THREAD] = (char *)column_text(row, FIRST_LABEL_COLUMN + LABEL_THREAD + 2);
	return seen;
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
				     .looks_ahead = column_number(row, 10) != 0,
				     .depth = column_number(row, 13),
				     .callers = column_number(row, 14),
				     .frequency = column_number(row, 15),
				     .period = column_number(row, 16),
				     .capture = column_number(row, 19),
				     .slowdown = column_number(row, 20),
				     .burst_interval = column_number(row, 28) },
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
