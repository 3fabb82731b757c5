/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Deleting old windows. Even that needs room in the log, and the disk may be full, so it goes in
 * small steps, and each empties the log for the next.
 */
#include "lib/store/sql.h"

/* A merged window has the lowest id of its parts, so no window is above a mapping's last. */
static const char delete_orphans[] =
	"DELETE FROM processes WHERE NOT EXISTS (SELECT 1 FROM counts WHERE process = id);"
	"DELETE FROM mappings WHERE process NOT IN (SELECT id FROM processes)"
	" OR last_window < (SELECT min(id) FROM windows);"
	"DELETE FROM binaries WHERE id NOT IN (SELECT binary FROM mappings);"
	"DELETE FROM segments WHERE binary NOT IN (SELECT id FROM binaries);"
	"DELETE FROM symbols WHERE binary NOT IN (SELECT id FROM binaries);";

static int end_step(struct store *store)
{
	int r = sql_result(store, "prune");

	if (r >= 0)
		sqlite3_wal_checkpoint(store->database, NULL);
	return r;
}

static int delete_window(struct store *store, uint64_t id, uint64_t *count, uint64_t *unsent)
{
	bool queued;
	int r;

	sql_script(store, "BEGIN IMMEDIATE");
	queued = SQL_RUN(store, "DELETE FROM windows WHERE id = ? RETURNING pinned", number(id));
	SQL_RUN(store, "DELETE FROM counts WHERE window = ?", number(id));
	SQL_RUN(store, "DELETE FROM window_counters WHERE window = ?", number(id));
	sql_script(store, delete_orphans);
	r = end_step(store);
	*count += r >= 0;
	*unsent += r >= 0 && queued;
	return r;
}

/* Its date has to agree that a window is old, unless that date is still to come. */
static uint64_t find_expired(struct store *store, uint64_t max_age)
{
	uint64_t date = wall_now();

	return SQL_RUN(store,
		       "SELECT min(id) FROM windows WHERE stored_at < ?"
		       " AND coalesce(end_time NOT BETWEEN ? AND ?, 1)",
		       number(store->now - least(store->now, max_age)),
		       number(date - least(date, max_age)), number(date));
}

static uint64_t free_pages(struct store *store)
{
	return SQL_RUN(store, "PRAGMA freelist_count");
}

/* The newest window stays, however large it is. */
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
	int r = 0;

	while (r >= 0 && (id = find_expired(store, retention->max_age)))
		r = delete_window(store, id, &upkeep->expired, &upkeep->unsent);
	while (r >= 0 && (id = find_surplus(store, retention->max_size)))
		r = delete_window(store, id, &upkeep->evicted, &upkeep->unsent);
	return r ?: sql_result(store, "prune");
}

int store_shrink(struct store *store)
{
	uint64_t before = UINT64_MAX, left;
	int r = 0;

	while (r >= 0 && (left = free_pages(store)) && left < before) {
		before = left;
		sql_script(store, "PRAGMA incremental_vacuum(64)");
		r = end_step(store);
	}
	return r ?: sql_result(store, "prune");
}
