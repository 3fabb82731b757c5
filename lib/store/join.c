/* SPDX-License-Identifier: BSD-2-Clause */
/* Copying one store's windows into another, so that each counts once. */
#include "lib/store/rows.h"

struct join {
	struct store *into;
	const struct filter *filter;
	uint64_t *binary_ids; /* of the binaries that were written so far */
	size_t binary_count;
	struct joined *joined;
};

/*
 * A merged window stands for a span of sequence numbers. A recording made beside the daemon has a
 * number in that span too, and is told from it by its recipe.
 */
#define SAME_SERIES                                                                                \
	" host = ?1 AND boot_id = ?2 AND source = ?3 AND coalesce(frequency, 0) = ?4"              \
	" AND coalesce(capture, 0) = ?5 AND coalesce(slowdown, 0) = ?6"                            \
	" AND coalesce(depth, 0) = ?7 AND callers = ?8"
#define SERIES_OF(window, last)                                                                    \
	text((window)->host), text((window)->boot_id), text((window)->recipe.source),              \
		number((window)->recipe.frequency), number((window)->recipe.capture),              \
		number((window)->recipe.slowdown), number((window)->recipe.depth),                 \
		number((window)->recipe.callers), number((window)->sequence), number(last)

static bool is_within_coarser(struct store *store, const struct window *window, uint64_t last)
{
	return SQL_RUN(store,
		       "SELECT 1 FROM windows WHERE" SAME_SERIES " AND sequence <= ?9"
		       " AND last_sequence >= ?10 AND (sequence < ?9 OR last_sequence > ?10)",
		       SERIES_OF(window, last));
}

/* A later copy of a history has merged what an earlier copy holds apart. */
static uint64_t delete_finer(struct store *store, const struct window *window, uint64_t last)
{
	uint64_t count = 0, id;

	while ((id = SQL_RUN(store,
			     "SELECT id FROM windows WHERE" SAME_SERIES " AND sequence >= ?9"
			     " AND last_sequence <= ?10 AND (sequence > ?9 OR last_sequence < ?10)"
			     " LIMIT 1",
			     SERIES_OF(window, last)))) {
		SQL_RUN(store, "DELETE FROM counts WHERE window = ?", number(id));
		SQL_RUN(store, "DELETE FROM window_counters WHERE window = ?", number(id));
		SQL_RUN(store, "DELETE FROM windows WHERE id = ?", number(id));
		count++;
	}
	return count;
}

static uint64_t find_window(struct store *store, const struct window *window)
{
	return SQL_RUN(store,
		       "SELECT id FROM windows WHERE host = ? AND boot_id = ? AND sequence = ?",
		       text(window->host), text(window->boot_id), number(window->sequence));
}

static uint64_t add_window(struct store *store, const struct profile *profile, uint64_t last)
{
	uint64_t id = write_window(store, profile);

	SQL_RUN(store, "UPDATE windows SET last_sequence = ? WHERE id = ?", number(last),
		number(id));
	return id;
}

static bool has_counts(struct store *store, uint64_t window, const struct process_id *key)
{
	return SQL_RUN(
		store,
		"SELECT 1 FROM processes JOIN counts ON id = process WHERE window = ?"
		" AND pid = ? AND start_time = ? AND exec_id = ? AND boot_id = ? AND host = ?",
		number(window), number(key->pid), number(key->start_time), number(key->exec_id),
		text(key->boot_id), text(key->host));
}

/* Only the binaries of the processes that are taken. */
static void add_process(struct join *join, uint64_t window, const struct profile *profile,
			const struct process *process)
{
	while (join->binary_count < profile->binaries.count)
		(void)APPEND(join->binary_ids, join->binary_count);

	FOR_EACH(const struct mapping_key, mapping, &process->mappings)
		if (mapping->binary != NO_ROW && !join->binary_ids[mapping->binary])
			join->binary_ids[mapping->binary] = write_binary(
				join->into, dict_row(&profile->binaries, mapping->binary));

	write_counts(join->into, window, process, join->binary_ids);
}

/* Two files may hold different processes of one window, if each was merged with a filter. */
static void join_window(const struct profile *profile, uint64_t last, void *context)
{
	struct join *join = context;
	struct store *store = join->into;
	uint64_t id;

	if (is_within_coarser(store, &profile->window, last)) {
		join->joined->repeated++;
		return;
	}

	join->joined->repeated += delete_finer(store, &profile->window, last);
	id = find_window(store, &profile->window);
	join->joined->repeated += id != 0;
	id = id ?: add_window(store, profile, last);
	if (!SQL_RUN(store, "SELECT 1 FROM window_counters WHERE window = ? LIMIT 1", number(id)))
		write_window_counters(store, id, profile->window);

	FOR_EACH(const struct process, process, &profile->processes)
		if (filter_takes_code(join->filter, profile, process) &&
		    !has_counts(store, id, &process->key))
			add_process(join, id, profile, process);
}

int store_join(struct store *into, struct store *from, const struct filter *filter,
	       struct joined *joined)
{
	struct join join = { .into = into, .filter = filter, .joined = joined };
	int r, written;

	sql_script(into, "BEGIN IMMEDIATE");
	r = read_each_window(from, filter, join_window, &join);
	free(join.binary_ids);

	joined->samples = SQL_RUN(into, "SELECT sum(samples) FROM counts");
	joined->branches = SQL_RUN(into, "SELECT sum(branches) FROM counts");
	written = sql_result(into, "write");
	return r < 0 ? r : written;
}
