/* SPDX-License-Identifier: BSD-2-Clause */
/* The clock by which a store's windows age. */
#include "lib/store/schema.h"

static uint64_t latest_stored_at(struct store *store)
{
	return SQL_RUN(store, "SELECT max(stored_at) FROM windows WHERE" WINDOW_VERIFIED);
}

uint64_t store_set_clock(struct store *store, uint64_t now)
{
	store->now = max(now, latest_stored_at(store));
	return store->now;
}

/* Time during which the machine was off does not count, since only the date could tell it. */
int store_follow_uptime(struct store *store, const char *boot_id, uint64_t uptime)
{
	sqlite3_stmt *row = SQL(store,
				"SELECT clock_lead FROM head WHERE boot_id = ?"
				" AND checksum = checksum_of(boot_id, clock_lead)",
				text(boot_id));
	uint64_t latest = latest_stored_at(store);

	if (sql_next(store, row)) {
		store->now = max(uptime + column_number(row, 0), latest);
		return sql_result(store, "read");
	}

	store->now = latest ?: wall_now();
	SQL_RUN(store,
		"UPDATE head SET boot_id = ?1, clock_lead = ?2, checksum = checksum_of(?1, ?2)",
		text(boot_id), number(store->now - uptime));
	return sql_result(store, "write");
}
