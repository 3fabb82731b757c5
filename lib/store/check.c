/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks for the damage that would make a reader or the writer fail. */
#include "lib/store/rows.h"

struct checker {
	struct store *store;
	struct process *process;
};

static uint32_t find_mapping(uint64_t id, void *context)
{
	struct checker *checker = context;

	if (!SQL_RUN(checker->store,
		     "SELECT 1 FROM mappings WHERE id = ? AND" MAPPING_VERIFIED
		     " AND (binary = 0 OR binary IN (SELECT id FROM binaries))",
		     number(id)))
		return NO_ROW;
	return stand_in_for_mapping(id, checker->process);
}

static void check_windows(struct store *store)
{
	sqlite3_stmt *row = SQL(store, SELECT_WINDOWS);
	uint64_t ids = 0;

	while (sql_next(store, row)) {
		struct window window = window_of(store, row);

		read_window_contents(store, row, &window);
		ids += column_number(row, WINDOW_ID);
	}
	verify_window_ids(store, ids);
}

static void check_binaries(struct store *store)
{
	sqlite3_stmt *row = SQL(store, "SELECT id, contents FROM binaries WHERE" BINARY_VERIFIED);

	while (sql_next(store, row)) {
		struct binary binary = { 0 };

		read_binary_contents(store, column_number(row, 0), column_number(row, 1), &binary);
		binary_clear(&binary);
	}
}

static void check_counts(struct store *store)
{
	struct process process = process_new();
	struct checker checker = { store, &process };
	sqlite3_stmt *row = SQL(store, "SELECT rowid, process IN (SELECT id FROM processes)"
				       " FROM counts NOT INDEXED WHERE" COUNTS_VERIFIED);

	while (sql_next(store, row)) {
		if (!column_number(row, 1))
			sql_damaged(store, "it is damaged: a process is missing");
		read_counts(store, column_number(row, 0), ALL_RECORD_KINDS, &process, find_mapping,
			    &checker);
		process_clear(&process);
	}
}

int store_check(struct store *store)
{
	sql_script(store, "BEGIN");
	if (!SQL_RUN(store, "SELECT integrity_check = 'ok' FROM pragma_integrity_check(1)"))
		sql_damaged(store, "it is damaged: it fails SQLite's integrity check");
	SQL_RUN(store, "SELECT count(*) FROM processes WHERE" PROCESS_VERIFIED);
	SQL_RUN(store, "SELECT count(*) FROM mappings WHERE" MAPPING_VERIFIED);
	check_windows(store);
	check_binaries(store);
	check_counts(store);
	return sql_result(store, "read");
}
