/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes a store whole again after some of its rows were left out. Counts that lost their process,
 * mapping or binary get a stand-in that says it is unknown, so they are not lost with it.
 */
#include "lib/store/rows.h"

#define DAMAGED_PATH "[damaged]"

struct mender {
	struct store *store;
	struct process *process;
	uint64_t process_id;
};

static uint32_t find_or_add_mapping(uint64_t id, void *context)
{
	struct mender *mender = context;

	SQL_RUN(mender->store,
		"INSERT OR IGNORE INTO mappings"
		" SELECT *, checksum_of(?1, ?2, 0, 0, ?1, ?3, latest)"
		" FROM (SELECT ?1, ?2, 0, 0, ?1, ?3, max(id) AS latest FROM windows)",
		number(id), number(mender->process_id), number(LOST_BINARY));
	return stand_in_for_mapping(id, mender->process);
}

static void drop_unreadable_counts(struct store *store, struct damage *damage)
{
	struct process process = process_new();
	struct mender mender = { .store = store, .process = &process };
	sqlite3_stmt *row = SQL(store, "SELECT rowid, process, data FROM counts");

	while (sql_next(store, row)) {
		const void *data = sqlite3_column_blob(row, 2);
		bool readable;

		mender.process_id = column_number(row, 1);
		readable = counts_decode(cursor_over(data, sqlite3_column_bytes(row, 2)),
					 ALL_RECORD_KINDS, &process, find_or_add_mapping, &mender);
		process_clear(&process);
		if (readable)
			continue;

		damage->rows++;
		SQL_RUN(store, "DELETE FROM counts WHERE rowid = ?", number(column_number(row, 0)));
	}
}

static void drop_counts_without_window(struct store *store, struct damage *damage)
{
	damage->samples += SQL_RUN(store, "SELECT total(samples) FROM counts"
					  " WHERE window NOT IN (SELECT id FROM windows)");
	sql_script(store,
		   "DELETE FROM counts WHERE window NOT IN (SELECT id FROM windows);"
		   "DELETE FROM window_counters WHERE window NOT IN (SELECT id FROM windows)");
}

static void add_stand_ins(struct store *store)
{
	SQL_RUN(store,
		"INSERT OR IGNORE INTO processes (id, host, boot_id, pid, start_time, exec_id,"
		" owner_uid, owner_gid, uid, label_set)"
		" SELECT process, host, boot_id, ?1, 0, process, ?2, ?2, ?3, 0"
		" FROM counts JOIN windows ON id = window"
		" WHERE process NOT IN (SELECT id FROM processes)",
		number(PID_OF_SUM), number(OWNER_NONE), number(OWNER_UNKNOWN));
	SQL_RUN(store,
		"UPDATE processes SET checksum =" PROCESS_CHECKSUM " WHERE checksum IS NULL");
	SQL_RUN(store,
		"INSERT OR IGNORE INTO binaries (id, path, build_id, fingerprint)"
		" SELECT binary, '" DAMAGED_PATH "', '', binary FROM mappings"
		" WHERE binary NOT IN (0, ?) AND binary NOT IN (SELECT id FROM binaries)",
		number(LOST_BINARY));
}

static void seal_binaries(struct store *store)
{
	sql_script(store, "UPDATE binaries SET contents ="
			  " (SELECT coalesce(sum(checksum), 0) FROM segments WHERE binary = id) +"
			  " (SELECT coalesce(sum(checksum), 0) FROM symbols WHERE binary = id);"
			  "UPDATE binaries SET checksum =" BINARY_CHECKSUM ";"
			  "DELETE FROM segments WHERE binary NOT IN (SELECT id FROM binaries);"
			  "DELETE FROM symbols WHERE binary NOT IN (SELECT id FROM binaries)");
}

/* A window records its total of samples, so those that its counts now lack are counted as lost. */
static void seal_windows(struct store *store, struct damage *damage)
{
	sqlite3_stmt *row = SQL(store, "SELECT id, total - (SELECT coalesce(sum(samples), 0)"
				       " FROM counts WHERE window = id) FROM windows");

	while (sql_next(store, row)) {
		int64_t lost = sqlite3_column_int64(row, 1);

		if (lost > 0) {
			damage->samples += lost;
			SQL_RUN(store,
				"INSERT INTO window_counters"
				" VALUES (?1, ?2, ?3, checksum_of(?1, ?2, ?3))"
				" ON CONFLICT DO UPDATE SET value = value + ?3,"
				" checksum = checksum_of(?1, ?2, value + ?3)",
				number(column_number(row, 0)), text(loss_kinds[LOSS_DAMAGED].name),
				number(lost));
		}
		seal_window(store, column_number(row, 0));
	}
	sql_script(store, "UPDATE head SET contents = (SELECT coalesce(sum(id), 0) FROM windows)");
}

void mend(struct store *copy, bool decode, struct damage *damage)
{
	/* Damage can make one row appear under two rowids, and format 1 has no window's total. */
	if (decode)
		sql_script(copy, "DELETE FROM counts AS own WHERE EXISTS (SELECT 1 FROM counts"
				 " WHERE window = own.window AND process = own.process"
				 " AND rowid < own.rowid AND data = own.data)");
	sql_script(copy, "UPDATE windows SET total = (SELECT sum(samples) FROM counts"
			 " WHERE window = id) WHERE total IS NULL");

	drop_counts_without_window(copy, damage);
	if (decode)
		drop_unreadable_counts(copy, damage);
	add_stand_ins(copy);
	seal_binaries(copy);
	seal_windows(copy, damage);
}
