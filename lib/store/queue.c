/* SPDX-License-Identifier: BSD-2-Clause */
/* The windows that wait for upload. A queued window's `pinned` is 1 plus its count of refusals. */
#include "lib/store/read_plan.h"

#define OF_WINDOW " WHERE host = ? AND boot_id = ? AND sequence = ? AND pinned"

void store_set_queueing(struct store *store, bool queueing)
{
	store->queueing = queueing;
}

int store_count_queue(struct store *store, struct queue_length *length)
{
	sqlite3_stmt *row;

	/* With the write lock held, the count with the later time is also the more recent one. */
	sql_script(store, "BEGIN IMMEDIATE");
	row = SQL(store, "SELECT count(*), total(pinned > 1) FROM windows WHERE pinned");
	while (sql_next(store, row))
		*length = (struct queue_length){ column_number(row, 0), column_number(row, 1),
						 monotonic_now() };
	return sql_result(store, "read");
}

int store_read_queue(struct store *store, queue_visitor *visit, void *context)
{
	static const struct filter everything;
	sqlite3_stmt *row;
	bool more = true;

	sql_script(store, "BEGIN");
	row = SQL(store, "SELECT " WINDOW_COLUMNS ", pinned > 1 FROM windows"
			 " WHERE" WINDOW_VERIFIED " AND pinned ORDER BY pinned, id");
	while (more && sql_next(store, row)) {
		AUTO_READ_PLAN struct read_plan plan = read_plan_new(store, &everything);
		AUTO_PROFILES struct profiles read = { 0 };

		read_plan_add_window(&plan, row, GROUP_EACH_WINDOW);
		read_plan_sum(&plan, &read);
		more = !store->error &&
		       visit(read.items[0], column_number(row, WINDOW_COLUMN_COUNT), context);
	}
	return sql_result(store, "read");
}

int store_abandon_queue(struct store *store, struct upkeep *upkeep)
{
	uint64_t windows = SQL_RUN(store, "SELECT count(*) FROM windows WHERE pinned");
	int r;

	if (windows)
		SQL_RUN(store, "UPDATE windows SET pinned = 0 WHERE pinned");
	r = sql_result(store, "write");
	upkeep->unsent += r < 0 ? 0 : windows;
	return r;
}

int store_settle_queued(struct store *store, const struct window *windows, size_t count,
			bool confirmed)
{
	int r;

	sql_script(store, "BEGIN IMMEDIATE");
	for (const struct window *window = windows; window < windows + count; window++)
		SQL_RUN(store, "UPDATE windows SET pinned = iif(?, 0, pinned + 1)" OF_WINDOW,
			number(confirmed), text(window->host), text(window->boot_id),
			number(window->sequence));
	r = sql_result(store, "write");

	/* Nothing may write to the history after this, so move the log's contents into the file. */
	sqlite3_wal_checkpoint(store->database, NULL);
	return r;
}
