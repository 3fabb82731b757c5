/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Joining files so that each sample counts once. All their windows are copied into one store, and
 * then those that repeat each other are taken out. As that step sees every file, the order of the
 * files makes no difference.
 *
 * Two windows repeat each other in one of two ways. They may have the same parts: they are then
 * copies of one window, though one may have been taken while it was still open, or with a filter.
 * Or the parts of one may all be among those of the other, into which a history has merged it.
 */
#include <inttypes.h>

#include "lib/store/rows.h"

struct joined_file {
	char *name;
	uint64_t last_window; /* the highest window id once this file had been copied */
};

struct join {
	struct store *store;
	struct joined_file *files;
	size_t file_count;
};

struct joined_window {
	uint64_t id;
	struct digest boot;            /* a digest of the host and the boot id */
	struct digest sampling_config; /* a digest that leaves out a capture's number */
	struct parts parts;
	uint64_t start, end, duration, capture;
	bool summed;
	bool repeated;
};

struct joined_windows {
	struct joined_window *items;
	size_t count;
};

static void windows_clear(struct joined_windows *windows)
{
	for (size_t i = 0; i < windows->count; i++)
		parts_clear(&windows->items[i].parts);
	free(windows->items);
}

struct join *join_new(struct store *into)
{
	struct join *join = NEW(struct join);

	join->store = into;
	return join;
}

void join_free(struct join *join)
{
	if (!join)
		return;
	for (size_t i = 0; i < join->file_count; i++)
		free(join->files[i].name);
	free(join->files);
	free(join);
}

int join_add(struct join *join, struct store *from, const struct filter *filter)
{
	struct filter with_captures = *filter;
	int r;

	with_captures.capture = filter->capture ?: ANY_CAPTURE;
	r = store_copy(join->store, from, &with_captures, NULL, false);
	if (r < 0)
		return r;

	*APPEND(join->files, join->file_count) =
		(struct joined_file){ xstrdup(from->name),
				      SQL_RUN(join->store, "SELECT max(id) FROM windows") };
	return sql_result(join->store, "read");
}

static const char *file_of(const struct join *join, const struct joined_window *window)
{
	const struct joined_file *file = join->files;

	while (file->last_window < window->id)
		file++;
	return file->name;
}

static int refuse(const struct join *join, const struct joined_window *one,
		  const struct joined_window *other, const char *why)
{
	return fail(-EINVAL, "%s and %s cannot be summed exactly: %s", file_of(join, one),
		    file_of(join, other), why);
}

static void list_windows(struct store *store, struct joined_windows *windows)
{
	sqlite3_stmt *row = SQL(store, SELECT_WINDOWS);

	while (sql_next(store, row)) {
		struct joined_window *joined = APPEND(windows->items, windows->count);
		struct window window = window_of(store, row);

		*joined = (struct joined_window){ .id = column_number(row, WINDOW_ID),
						  .parts = parts_of(store, row),
						  .start = window.start,
						  .end = window.end,
						  .duration = window.duration,
						  .capture = window.sampling_config.capture,
						  .summed = window.summed };
		window.sampling_config.capture = 0;
		digest_bytes(&joined->sampling_config, &window.sampling_config,
			     sizeof(window.sampling_config));
		digest_text(&joined->boot, window.host);
		digest_text(&joined->boot, window.boot_id);
	}
}

static bool same_digest(struct digest a, struct digest b)
{
	return a.low == b.low && a.high == b.high;
}

static uint64_t last_sequence(const struct joined_window *window)
{
	return window->parts.items[window->parts.count - 1].last;
}

/* Sorts a window after those that can hold it. Of its copies, the most complete comes first. */
static int window_order(const void *left, const void *right)
{
	const struct joined_window *a = left, *b = right;
	const uint64_t keys[][2] = {
		{ a->boot.low, b->boot.low },
		{ a->boot.high, b->boot.high },
		{ a->parts.items[0].first, b->parts.items[0].first },
		{ last_sequence(b), last_sequence(a) },
		{ b->parts.count, a->parts.count },
		{ b->duration, a->duration },
		{ b->capture, a->capture },
		{ a->summed, b->summed },
		{ a->id, b->id },
	};

	for (size_t i = 0; i < LENGTH(keys); i++)
		if (keys[i][0] != keys[i][1])
			return compare_numbers(keys[i][0], keys[i][1]);
	return 0;
}

static enum overlap overlap_of(const struct joined_window *outer, const struct joined_window *inner)
{
	return parts_overlap(&outer->parts, &inner->parts,
			     same_digest(outer->sampling_config, inner->sampling_config) &&
				     outer->capture == inner->capture);
}

#define DAMAGED text(loss_kinds[LOSS_DAMAGED].name)

static uint64_t damaged_samples(struct store *store, const struct joined_window *window)
{
	return SQL_RUN(store, "SELECT value FROM window_counters WHERE window = ? AND name = ?",
		       number(window->id), DAMAGED);
}

static uint64_t stored_samples(struct store *store, const struct joined_window *window)
{
	return SQL_RUN(store, "SELECT sum(samples) FROM counts WHERE window = ?",
		       number(window->id));
}

/* Whether a window has counters of its own. One that was filtered by process has none. */
static bool has_counters(struct store *store, const struct joined_window *window)
{
	return SQL_RUN(store,
		       "SELECT 1 FROM window_counters WHERE window = ? AND name != ? LIMIT 1",
		       number(window->id), DAMAGED);
}

static bool has_other_processes(struct store *store, const struct joined_window *window,
				const struct joined_window *than)
{
	return SQL_RUN(store,
		       "SELECT 1 FROM counts AS own WHERE window = ? AND NOT EXISTS"
		       " (SELECT 1 FROM counts WHERE window = ? AND process = own.process) LIMIT 1",
		       number(window->id), number(than->id));
}

/* In SQL: the rows of one window with their processes, and a text that names a row's program. */
#define ROWS_OF(window) " FROM counts JOIN processes ON id = process WHERE window = " window
#define PROGRAM                                                                                    \
	" quote(comm) || quote(exe) || quote(unit) || quote(container) ||"                         \
	" printf(' %d %d %d', owner_uid, owner_gid, uid)"

/*
 * In SQL: the sums that have more samples in the second window than in the first. A sum is of a
 * program, of a pool of threads, or of all of a process's threads, which then has no thread's name.
 * Those names are turned into patterns for GLOB.
 */
#define IS_SUM " (pid = ?3 OR coalesce(instr(thread, '*'), label_set))"
#define HAS_MORE_IN_SECOND                                                                         \
	" (SELECT sum(iif(window = ?2, samples, -samples)) FROM counts"                            \
	" WHERE window IN (?1, ?2) AND process = id) > 0"
#define SUMS_OF_SECOND                                                                             \
	"WITH sums AS MATERIALIZED (SELECT" PROGRAM " AS program, pid AS sum_pid,"                 \
	" start_time AS sum_start, replace(replace(thread, '[', '[[]'), '?', '[?]') AS "           \
	"threads" ROWS_OF("?2") " AND" IS_SUM " AND" HAS_MORE_IN_SECOND ")"

/* In SQL: whether the second window has this row's process, or a sum that may hold it. */
#define IN_SECOND " process IN (SELECT process FROM counts WHERE window = ?2)"
#define SUMMED_IN_SECOND                                                                           \
	" EXISTS (SELECT 1 FROM sums WHERE program =" PROGRAM                                      \
	" AND (sum_pid = ?3 OR sum_pid = pid AND sum_start = start_time)"                          \
	" AND coalesce(thread GLOB threads, 1))"

#define ANY_ROW(store, first, second, condition)                                                   \
	SQL_RUN(store, SUMS_OF_SECOND " SELECT ?3" ROWS_OF("?1") " AND" condition " LIMIT 1",      \
		number((first)->id), number((second)->id), number(PID_OF_SUM))

/* Whether a window has a process apart that the other may have put into a sum. */
static bool may_be_summed_in(struct store *store, const struct joined_window *window,
			     const struct joined_window *other)
{
	return ANY_ROW(store, window, other, " NOT" IN_SECOND " AND" SUMMED_IN_SECOND);
}

/* Whether a window has a stand-in for a damaged process, which may be any that another copy has. */
static bool has_unknown_process(struct store *store, const struct joined_window *window)
{
	return SQL_RUN(store,
		       "SELECT 1 FROM counts JOIN processes ON id = process"
		       " WHERE window = ? AND pid = ? AND start_time = 0 LIMIT 1",
		       number(window->id), number(PID_OF_SUM));
}

/*
 * Format 1 has one row for a process where a later import of the same recording has one for each
 * name. Of the two copies of a process, only the one with more samples stays.
 */
static void drop_other_formats_rows(struct store *store, const struct joined_window *window,
				    const struct joined_window *other)
{
	SQL_RUN(store,
		"WITH rows AS (SELECT counts.rowid AS row, window, pid, start_time, exec_id,"
		"  label_set = 0 AS old, samples FROM counts JOIN processes ON id = process"
		"  WHERE window IN (?1, ?2)),"
		" sums AS MATERIALIZED (SELECT window, pid, start_time, exec_id, min(old) AS old,"
		"  sum(samples) AS samples FROM rows GROUP BY 1, 2, 3, 4)"
		" DELETE FROM counts WHERE rowid IN (SELECT row FROM rows"
		"  JOIN sums AS own USING (window, pid, start_time, exec_id)"
		"  JOIN sums AS rival USING (pid, start_time, exec_id)"
		"  WHERE own.window = ?1 AND rival.window = ?2 AND own.old != rival.old"
		"  AND (own.samples, rival.old) < (rival.samples, own.old))",
		number(window->id), number(other->id));
}

/*
 * Keeps, of each process, the counts that were taken later. If they have as many samples, the
 * larger blob is the one from which no kernel address was hidden. A very large process has several
 * rows in a window, which go or stay together.
 */
static void absorb_counts(struct store *store, const struct joined_window *kept,
			  const struct joined_window *copy)
{
	SQL_RUN(store,
		"WITH sizes AS MATERIALIZED (SELECT window, process, sum(samples) AS samples,"
		"  sum(branches) AS branches, sum(length(data)) AS bytes FROM counts"
		"  WHERE window IN (?1, ?2) GROUP BY 1, 2)"
		" DELETE FROM counts WHERE window = ?1 AND process IN (SELECT process"
		"  FROM sizes AS own JOIN sizes AS rival USING (process)"
		"  WHERE own.window = ?1 AND rival.window = ?2"
		"  AND (rival.samples, rival.branches, rival.bytes)"
		"  > (own.samples, own.branches, own.bytes))",
		number(kept->id), number(copy->id));
	SQL_RUN(store,
		"UPDATE counts SET window = ?1,"
		" checksum = checksum_of(?1, process, samples, branches) WHERE window = ?2"
		" AND process NOT IN (SELECT process FROM counts WHERE window = ?1)",
		number(kept->id), number(copy->id));
}

/* Merges two copies of a window. What damage took from one is not lost if the other has it. */
static void absorb_copy(struct store *store, const struct joined_window *kept,
			const struct joined_window *copy)
{
	uint64_t whole = max(stored_samples(store, kept) + damaged_samples(store, kept),
			     stored_samples(store, copy) + damaged_samples(store, copy));
	struct window lost = { 0 };

	if (kept->parts.count == 1) {
		drop_other_formats_rows(store, kept, copy);
		drop_other_formats_rows(store, copy, kept);
	}
	absorb_counts(store, kept, copy);
	SQL_RUN(store, "DELETE FROM window_counters WHERE window IN (?, ?) AND name = ?",
		number(kept->id), number(copy->id), DAMAGED);
	if (!has_counters(store, kept))
		SQL_RUN(store,
			"UPDATE window_counters SET window = ?1,"
			" checksum = checksum_of(?1, name, value) WHERE window = ?2",
			number(kept->id), number(copy->id));

	lost.losses[LOSS_DAMAGED] = whole - min(whole, stored_samples(store, kept));
	write_window_counters(store, kept->id, lost);
	seal_window(store, kept->id);
}

#define WHY_SUMMED                                                                                 \
	"one holds a sum of windows whose parts are unknown, as a summed download or a file of "   \
	"format 1 may"
#define WHY_DAMAGED "they hold the same windows, and one of them was damaged; leave that one out"
#define WHY_TWO_WAYS "they hold one history's windows, merged in two different ways"

/* Whether the sum of some program has other samples in one copy of a window than in the other. */
static bool sums_differ(struct store *store, const struct joined_window *window,
			const struct joined_window *other)
{
	return ANY_ROW(store, window, other,
		       " pid = ?3 AND" IN_SECOND
		       " AND (SELECT sum(iif(window = ?1, samples, -samples))"
		       " FROM counts WHERE window IN (?1, ?2) AND process = id)");
}

static int take_copy(const struct join *join, const struct joined_window *kept,
		     const struct joined_window *copy)
{
	struct store *store = join->store;
	bool summed = kept->summed || copy->summed;

	if (has_other_processes(store, copy, kept) &&
	    (has_unknown_process(store, kept) || has_unknown_process(store, copy)))
		return refuse(join, kept, copy, WHY_DAMAGED);
	if ((summed || sums_differ(store, kept, copy)) &&
	    (may_be_summed_in(store, kept, copy) || may_be_summed_in(store, copy, kept)))
		return refuse(join, kept, copy, summed ? WHY_SUMMED : WHY_TWO_WAYS);

	absorb_copy(store, kept, copy);
	return 0;
}

static int take_finer(const struct join *join, const struct joined_window *kept,
		      const struct joined_window *finer)
{
	struct store *store = join->store;

	if (finer->summed && finer->end > kept->end)
		return refuse(join, kept, finer, WHY_SUMMED);
	if (!ANY_ROW(store, finer, kept, " NOT" IN_SECOND " AND NOT" SUMMED_IN_SECOND) &&
	    (has_counters(store, kept) || !has_counters(store, finer)))
		return 0;
	if (damaged_samples(store, kept) || has_unknown_process(store, kept) ||
	    has_unknown_process(store, finer))
		return refuse(join, kept, finer, WHY_DAMAGED);
	return refuse(join, kept, finer,
		      "they hold one history's windows, once apart and once merged without some of "
		      "their processes; give all files the same filter");
}

/* Deletes the later windows that repeat `kept`, which must not itself be a repeat. */
static int take_repeats(const struct join *join, const struct joined_window *kept,
			struct joined_window *end)
{
	for (struct joined_window *other = (struct joined_window *)kept + 1; other < end; other++) {
		enum overlap overlap;
		int r;

		if (!same_digest(other->boot, kept->boot) ||
		    other->parts.items[0].first > last_sequence(kept))
			break;

		overlap = other->repeated ? OVERLAP_NONE : overlap_of(kept, other);
		if (overlap == OVERLAP_NONE)
			continue;
		if (overlap == OVERLAP_SOME)
			return refuse(join, kept, other, WHY_TWO_WAYS);

		if (overlap_of(other, kept) == OVERLAP_ALL)
			r = take_copy(join, kept, other);
		else
			r = take_finer(join, kept, other);
		if (r < 0)
			return r;
		other->repeated = true;
		delete_window(join->store, other->id);
	}
	return 0;
}

/* Whether two windows overlap, with a margin: a start is worked out from two clocks. */
static bool overlap_in_time(const struct joined_window *a, const struct joined_window *b)
{
	return max(a->start, b->start) + MILLISECOND < min(a->end, b->end);
}

/* Refuses a sum that may repeat another window's samples, which only their times can tell. */
static int check_sum(const struct join *join, const struct joined_windows *windows,
		     const struct joined_window *sum)
{
	for (int direction = -1; direction <= 1; direction += 2) {
		for (size_t i = sum - windows->items + direction; i < windows->count;
		     i += direction) {
			const struct joined_window *other = &windows->items[i];

			if (!same_digest(other->boot, sum->boot))
				break;
			if (other->repeated ||
			    !same_digest(other->sampling_config, sum->sampling_config) ||
			    !overlap_in_time(sum, other))
				continue;
			if (ANY_ROW(join->store, sum, other, IN_SECOND) ||
			    may_be_summed_in(join->store, sum, other) ||
			    may_be_summed_in(join->store, other, sum))
				return refuse(join, sum, other, WHY_SUMMED);
		}
	}
	return 0;
}

static int take_all_repeats(const struct join *join, struct joined *joined)
{
	__attribute__((cleanup(windows_clear))) struct joined_windows windows = { 0 };
	int r;

	list_windows(join->store, &windows);
	if (join->store->error)
		return 0;
	sort_array(windows.items, windows.count, sizeof(*windows.items), window_order);

	for (size_t i = 0; i < windows.count; i++) {
		joined->repeated += windows.items[i].repeated;
		if (windows.items[i].repeated)
			continue;
		r = take_repeats(join, &windows.items[i], windows.items + windows.count);
		if (r < 0)
			return r;
	}
	for (size_t i = 0; i < windows.count; i++) {
		if (windows.items[i].repeated || !windows.items[i].summed)
			continue;
		r = check_sum(join, &windows, &windows.items[i]);
		if (r < 0)
			return r;
	}
	return 0;
}

static void count_totals(struct store *store, struct joined *joined)
{
	joined->samples =
		SQL_RUN(store, "SELECT sum(samples) FROM counts") +
		SQL_RUN(store, "SELECT sum(value) FROM window_counters WHERE name = 'samples'");
	joined->branches = SQL_RUN(store, "SELECT sum(branches) FROM counts");
	joined->captured =
		SQL_RUN(store, "SELECT sum(total) FROM windows WHERE capture"
			       " AND EXISTS (SELECT 1 FROM windows WHERE capture IS NULL)");
}

int join_finish(struct join *join, struct joined *joined)
{
	struct store *store = join->store;
	int r;

	*joined = (struct joined){ 0 };
	sql_script(store, "BEGIN IMMEDIATE");
	r = take_all_repeats(join, joined);
	if (r < 0)
		return r;

	/* Counts have moved to later windows, and a mapping must outlast those that use it. */
	SQL_RUN(store, "UPDATE mappings SET last_window = (SELECT max(id) FROM windows)");
	SQL_RUN(store, "UPDATE mappings SET checksum =" MAPPING_CHECKSUM);
	count_totals(store, joined);
	sql_script(store, "PRAGMA incremental_vacuum");
	return sql_result(store, "write");
}
