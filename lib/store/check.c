/* SPDX-License-Identifier: BSD-2-Clause */
/* Looks for the damage that would make a reader fail. */
#include "lib/store/rows.h"

struct checker {
	struct store *store;
	struct process *process;
};

static uint32_t find_mapping(uint64_t id, void *context)
{
	struct checker *checker = context;

	if (!SQL_RUN(checker->store,
		     "SELECT 1 FROM mappings WHERE id = ?"
		     " AND (binary = 0 OR binary IN (SELECT id FROM binaries))",
		     number(id)))
		return NO_ROW;
	return dict_add(&checker->process->mappings, &(struct mapping_key){ .offset = id });
}

int store_check(struct store *store)
{
	AUTO_DICT struct dict processes = DICT_OF(struct process);
	struct checker checker = { store,
				   processes_put(&processes, &(struct process_id){ .pid = 0 }) };
	sqlite3_stmt *row;

	sql_script(store, "BEGIN");
	row = SQL(store, "PRAGMA quick_check(1)");
	while (sql_next(store, row))
		if (!same_text(column_text(row, 0), "ok"))
			sql_damaged(store, "it is damaged: it fails SQLite's integrity check");

	row = SQL(store, "SELECT " WINDOW_COLUMNS " FROM windows");
	while (sql_next(store, row))
		window_of(store, row);

	row = SQL(store, "SELECT rowid FROM counts");
	while (sql_next(store, row)) {
		read_counts(store, column_number(row, 0), checker.process, find_mapping, &checker);
		process_clear(checker.process);
	}
	return sql_result(store, "read");
}
