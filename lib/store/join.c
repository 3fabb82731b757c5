/* SPDX-License-Identifier: BSD-2-Clause */
/* Copying one store's windows into another, so that each counts once. */
#include "lib/store/rows.h"

struct join {
	struct store *into;
	const struct filter *filter;
	uint64_t *binary_ids; /* of the binaries that were written so far */
	size_t binary_count;
	struct joined *joined;
	bool conflict;
};

/* A merged window stands for a span of sequence numbers, among the windows of its recipe. */
#define SAME_SERIES                                                                                \
	" host = ?1 AND boot_id = ?2 AND source = ?3 AND coalesce(frequency, 0) = ?4"              \
	" AND coalesce(capture, 0) = ?5 AND coalesce(slowdown, 0) = ?6"                            \
	" AND coalesce(depth, 0) = ?7 AND callers = ?8"
#define SERIES_OF(window, last)                                                                    \
	text((window)->host), text((window)->boot_id), text((window)->recipe.source),              \
		number((window)->recipe.frequency), number((window)->recipe.capture),              \
		number((window)->recipe.slowdown), number((window)->recipe.depth),                 \
		number((window)->recipe.callers), number((window)->sequence), number(last)

static uint64_t find_coarser(struct store *store, const struct window *window, uint64_t last)
{
	return SQL_RUN(store,
		       "SELECT id FROM windows WHERE" SAME_SERIES " AND sequence <= ?9"
		       " AND last_sequence >= ?10 AND (sequence < ?9 OR last_sequence > ?10)",
		       SERIES_OF(window, last));
}

static uint64_t find_finer(struct store *store, const struct window *window, uint64_t last)
{
	return SQL_RUN(
		store,
		"SELECT id FROM windows WHERE" SAME_SERIES " AND sequence >= ?9"
		" AND last_sequence <= ?10 AND (sequence > ?9 OR last_sequence < ?10) LIMIT 1",
		SERIES_OF(window, last));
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

/* How many of the processes that are taken from a profile a window has, and how many it lacks. */
struct overlap {
	uint64_t shared;
	uint64_t lacking;
};

static struct overlap overlap_with(const struct join *join, uint64_t window,
				   const struct profile *profile)
{
	struct overlap overlap = { 0 };

	FOR_EACH(const struct process, process, &profile->processes)
		if (filter_takes_code(join->filter, profile, process))
			++*(has_counts(join->into, window, &process->key) ? &overlap.shared
									  : &overlap.lacking);
	return overlap;
}

/* A later copy of a history has merged what an earlier copy holds apart. */
static void replace_finer(struct join *join, const struct profile *profile, uint64_t last)
{
	struct store *store = join->into;

	for (uint64_t id; (id = find_finer(store, &profile->window, last));) {
		join->conflict |=
			overlap_with(join, id, profile).shared <
			SQL_RUN(store,
				"SELECT count(DISTINCT process) FROM counts WHERE window = ?",
				number(id));
		SQL_RUN(store, "DELETE FROM counts WHERE window = ?", number(id));
		SQL_RUN(store, "DELETE FROM window_counters WHERE window = ?", number(id));
		SQL_RUN(store, "DELETE FROM windows WHERE id = ?", number(id));
		join->joined->repeated++;
	}
}

/* Two files may hold different processes of one window, if each was merged with a filter. */
static void join_window(const struct profile *profile, uint64_t last, void *context)
{
	struct join *join = context;
	struct store *store = join->into;
	uint64_t id = find_coarser(store, &profile->window, last);

	if (id) {
		join->conflict |= overlap_with(join, id, profile).lacking != 0;
		join->joined->repeated++;
		return;
	}

	replace_finer(join, profile, last);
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
	if (r >= 0 && join.conflict)
		return fail(
			-EINVAL,
			"%s and an earlier file hold one history's windows, once apart and once "
			"merged without some of their processes; give all files the same filter",
			from->name);
	return r < 0 ? r : written;
}
