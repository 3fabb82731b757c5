/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Deletes old windows. Even that needs room in the write-ahead log, and the disk may be full, so it
 * goes in small steps, and each empties the log for the next.
 */
#include "lib/store/rows.h"

/* A merged window keeps its parts' lowest id, so no window after `last_window` uses a mapping. */
void delete_orphans(struct store *store)
{
	sql_script(
		store,
		"DELETE FROM processes WHERE NOT EXISTS (SELECT 1 FROM counts WHERE process = id);"
		"DELETE FROM mappings WHERE process NOT IN (SELECT id FROM processes)"
		" OR (last_window < (SELECT min(id) FROM windows) AND" MAPPING_VERIFIED ");"
		"DELETE FROM binaries WHERE id NOT IN (SELECT binary FROM mappings);"
		"DELETE FROM segments WHERE binary NOT IN (SELECT id FROM binaries);"
		"DELETE FROM symbols WHERE binary NOT IN (SELECT id FROM binaries)");
}

static int end_step(struct store *store)
{
	int r = sql_result(store, "prune");

	if (r < 0)
		return r;
	sqlite3_wal_checkpoint(store->database, NULL);
	return 0;
}

/* Deletes one window. Its row is verified first, since a damaged one may only seem to be old. */
static int prune_window(struct store *store, uint64_t id, uint64_t *count, struct upkeep *upkeep)
{
	uint64_t samples = 0, end = 0;
	bool queued = false;
	sqlite3_stmt *row;
	int r;

	sql_script(store, "BEGIN IMMEDIATE");
	row = SQL(store,
		  "SELECT total, end_time, pinned FROM windows"
		  " WHERE id = ? AND" WINDOW_VERIFIED,
		  number(id));
	if (sql_next(store, row)) {
		samples = column_number(row, 0);
		end = column_number(row, 1);
		queued = column_number(row, 2);
	} else {
		sql_damaged(store, "it is damaged: a window is out of its place");
	}
	delete_window(store, id);
	delete_orphans(store);
	r = end_step(store);
	if (r < 0)
		return r;

	++*count;
	upkeep->unsent += queued;
	upkeep->deleted_samples += samples;
	upkeep->deleted_until = max(upkeep->deleted_until, end);
	return 0;
}

/* Finds a window that is old by the store's clock and also by its date, or dated in the future. */
static uint64_t find_expired(struct store *store, uint64_t max_age)
{
	uint64_t date = wall_now();

	return SQL_RUN(store,
		       "SELECT min(id) FROM windows WHERE stored_at < ?"
		       " AND coalesce(end_time NOT BETWEEN ? AND ?, 1)",
		       number(store->now - min(store->now, max_age)),
		       number(date - min(date, max_age)), number(date));
}

static uint64_t free_pages(struct store *store)
{
	return SQL_RUN(store, "PRAGMA freelist_count");
}

/* Gives the oldest window if the store is too large. The newest stays, however large it is. */
static uint64_t find_surplus(struct store *store, uint64_t max_size)
{
	uint64_t pages = SQL_RUN(store, "PRAGMA page_count") - free_pages(store);

	if (pages * SQL_RUN(store, "PRAGMA page_size") <= max_size)
		return 0;
	return SQL_RUN(store,
		       "SELECT min(id) FROM windows WHERE id < (SELECT max(id) FROM windows)");
}

int store_prune(struct store *store, const struct retention *retention, struct upkeep *upkeep)
{
	uint64_t id;
	int r;

	while ((id = find_expired(store, retention->max_age))) {
		r = prune_window(store, id, &upkeep->expired, upkeep);
		if (r < 0)
			return r;
	}
	while ((id = find_surplus(store, retention->max_size))) {
		r = prune_window(store, id, &upkeep->evicted, upkeep);
		if (r < 0)
			return r;
	}
	return sql_result(store, "prune");
}

int store_shrink(struct store *store)
{
	for (uint64_t before = UINT64_MAX, left; (left = free_pages(store)) && left < before;
	     before = left) {
		int r;

		sql_script(store, "PRAGMA incremental_vacuum(64)");
		r = end_step(store);
		if (r < 0)
			return r;
	}
	return sql_result(store, "prune");
}
