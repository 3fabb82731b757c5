/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/window_set.h"

#include "lib/base/text.h"
#include "lib/fleet/migration.h"
#include "lib/profile/threads.h"

#define SECONDS_A_DAY (DAY / SECOND)
#define PROCESS_KEY "bitXor(upload, process)"
#define ALL_THREADS_KEY "cityHash64(upload, pid, start_time, exec_id, comm, cgroup)"

/* Only ARRAY JOIN gives aliases, since ClickHouse's versions differ in what an alias means. */
int window_set_select(const struct window_set *chosen, const struct window_query *query,
		      row_visitor *visit, void *context)
{
	bool by_process = chosen->picked && !streq(query->table, "windows");
	AUTO_FREE char *source = xasprintf(
		"%s%s%s%s PREWHERE time >= toDateTime(%" PRIu64 ") AND time <= toDateTime(%" PRIu64
		") AND %s%s%s %s",
		query->table, query->sums ? " FINAL" : "", query->arrays ? " ARRAY JOIN " : "",
		query->arrays ?: "", chosen->first_time, chosen->last_time,
		by_process ? PROCESS_KEY " IN picked" : "upload IN uploads",
		query->condition ? " AND " : "", query->condition ?: "", query->rest ?: "");
	struct query whole = {
		query->columns,
		source,
		{ by_process ? &chosen->processes : &chosen->uploads, query->wanted,
		  query->examples },
		.wide = streq(query->table, "steps") || streq(query->table, "stacks"),
	};

	return clickhouse_select(chosen->server, &whole, visit, context);
}

int window_set_select_names(const struct window_set *chosen, const struct window_query *query,
			    row_visitor *visit, void *context)
{
	AUTO_FREE char *source =
		xasprintf("%s WHERE day >= toDate(toUInt16(%llu)) AND day <= toDate(toUInt16(%llu))"
			  " AND binary_id IN wanted %s",
			  query->table, chosen->first_time / SECONDS_A_DAY,
			  chosen->last_time / SECONDS_A_DAY, query->rest);

	if (!query->wanted->count)
		return 0;
	return clickhouse_select(chosen->server,
				 &(struct query){ query->columns, source, { query->wanted } },
				 visit, context);
}

void collect_id(struct cursor *row, void *context)
{
	struct id_set *set = context;

	*APPEND(set->ids, set->count) = take_u64(row);
}

/* Appends a condition made of `before`, the text as an SQL string, and `after`. */
static void add_test(char **tests, const char *joint, const char *before, const char *text,
		     const char *after)
{
	AUTO_FREE char *value = sql_string(text);

	text_extend(tests, joint, xasprintf("%s%s%s", before, value, after));
}

/* Gives filter_takes_window and the scope as an SQL condition, which the caller frees. */
static char *window_tests(const struct filter *filter, const struct fleet_scope *scope)
{
	char *tests = xasprintf("capture = %" PRIu64, filter->capture);
	AUTO_FREE char *hosts = NULL;

	if (filter->since)
		text_extend(&tests, " AND ",
			    xasprintf("time >= toDateTime(%" PRIu64 ") AND end_time > %" PRIu64,
				      min(filter->since / SECOND, INT32_MAX), filter->since));
	if (filter->until)
		text_extend(&tests, " AND ", xasprintf("start_time < %" PRIu64, filter->until));
	if (filter->mode)
		add_test(&tests, " AND ", "mode = ", mode_names[filter->mode - 1], "");
	FLEET_LIST_FOR_EACH(label, &scope->labels)
		add_test(&tests, " AND ", "has(labels, ", label, ")");
	FLEET_LIST_FOR_EACH(host, &scope->hosts)
		add_test(&hosts, " OR ", "host = ", host, "");
	if (hosts)
		text_extend(&tests, " AND ", xasprintf("(%s)", hosts));
	return tests;
}

static void take_window(struct cursor *row, void *context)
{
	struct window_set *chosen = context;
	uint64_t time;

	collect_id(row, &chosen->uploads);
	time = take_u32(row);
	chosen->first_time = min(chosen->first_time, time);
	chosen->last_time = max(chosen->last_time, time);
}

/* Chooses the windows to read, and one upload of each: a repeated one may have other rows. */
static int choose_windows(struct window_set *chosen, const struct filter *filter,
			  const struct fleet_scope *scope)
{
	AUTO_FREE char *tests = window_tests(filter, scope);
	AUTO_FREE char *source =
		xasprintf("windows WHERE %s GROUP BY host, boot_id, sequence", tests);

	return clickhouse_select(chosen->server,
				 &(struct query){ "max(upload), argMax(time, upload)", source },
				 take_window, chosen);
}

/* Gives filter_takes_process as an SQL condition, to be freed, or NULL if it takes all. */
static char *process_tests(const struct filter *filter)
{
	AUTO_FREE char *comm = must(strndup(filter->comm, COMM_SIZE - 1));
	AUTO_FREE char *file = xasprintf("/%s", filter->exe);
	AUTO_FREE char *service = xasprintf("%s.service", filter->unit);
	char *tests = filter->pid.given ? xasprintf("pid = %d", filter->pid.value) : NULL;

	if (*comm)
		add_test(&tests, " AND ", "comm = ", comm, "");
	if (strchr(filter->exe, '/'))
		add_test(&tests, " AND ", "exe = ", filter->exe, "");
	else if (*filter->exe)
		add_test(&tests, " AND ", "endsWith(concat('/', exe), ", file, ")");
	if (*filter->unit) {
		add_test(&tests, " AND ", "(unit = ", filter->unit, "");
		add_test(&tests, " OR ", "unit = ", service, ")");
	}
	if (*filter->container)
		add_test(&tests, " AND ", "startsWith(container, ", filter->container, ")");
	return tests;
}

static int pick(struct window_set *chosen, const char *arrays, const char *tests,
		const struct id_set *wanted)
{
	AUTO_FREE char *rest = xasprintf("WHERE %s GROUP BY " PROCESS_KEY, tests);
	struct window_query query = { PROCESS_KEY, "processes", .arrays = arrays, .rest = rest,
				      .wanted = wanted };
	struct id_set picked = { "picked" };
	int r = window_set_select(chosen, &query, collect_id, &picked);

	id_set_clear(&chosen->processes);
	chosen->processes = picked;
	chosen->picked = true;
	return r;
}

int window_set_narrow(struct window_set *chosen, const struct id_set *wanted)
{
	return pick(chosen, "binary_ids", "binary_ids IN wanted", wanted);
}

static void take_binary(struct cursor *row, void *context)
{
	struct window_set *chosen = context;
	uint64_t id = take_u64(row);
	struct binary *binary = &((struct known_binary *)dict_put(&chosen->binaries, &id))->binary;
	struct cursor lists[3];

	binary_clear(binary);
	binary->path = take_string(row);
	take_string_into(row, binary->build_id, sizeof(binary->build_id));
	binary->fingerprint = take_u64(row);
	binary->origin.inode = id; /* keeps apart binaries that differ only in their segments */
	for (size_t i = 0; i < LENGTH(lists); i++)
		lists[i] = take_cursor(row, min(take_number(row), UINT32_MAX) * sizeof(uint64_t));
	while (lists[0].left)
		binary_add_segment(binary,
				   &(struct segment){ take_u64(&lists[0]), take_u64(&lists[1]),
						      take_u64(&lists[2]) });
}

static int find_binaries(struct window_set *chosen)
{
	AUTO_ID_SET struct id_set seen = WANTED_SET;
	struct window_query ids = { "binary_ids", "processes", "binary_ids",
				    .rest = "GROUP BY binary_ids" };
	struct window_query binaries = {
		"binary_id, min(path), any(build_id), any(fingerprint), any(segment_offsets),"
		" any(segment_addresses), any(segment_sizes)",
		"binaries", .rest = "GROUP BY binary_id", .wanted = &seen
	};
	int r = window_set_select(chosen, &ids, collect_id, &seen);

	if (r < 0)
		return r;
	r = window_set_select_names(chosen, &binaries, take_binary, chosen);
	if (r < 0)
		return r;
	if (chosen->binaries.count != seen.count)
		return fail(-EIO, "the fleet lacks binaries that its windows name; if old data was "
				  "being expired, try again");
	return 0;
}

/* Keeps the processes that ran the binary, each with all its threads, whichever ran it. */
static int narrow_to_build_id(struct window_set *chosen, const char *build_id)
{
	AUTO_ID_SET struct id_set wanted = WANTED_SET, processes = WANTED_SET;
	struct window_query query = {
		ALL_THREADS_KEY, "processes", "binary_ids", .wanted = &wanted,
		.rest = "WHERE binary_ids IN wanted GROUP BY " ALL_THREADS_KEY
	};
	int r;

	FOR_EACH(const struct known_binary, known, &chosen->binaries)
		if (build_id_matches(known->binary.build_id, build_id))
			*APPEND(wanted.ids, wanted.count) = known->key;
	r = window_set_select(chosen, &query, collect_id, &processes);
	if (r < 0)
		return r;
	return pick(chosen, NULL, ALL_THREADS_KEY " IN wanted", &processes);
}

struct thread_search {
	const char *wanted;
	struct id_set *series;
};

static void take_series(struct cursor *row, void *context)
{
	const struct thread_search *search = context;
	uint64_t series = take_u64(row);
	AUTO_FREE char *thread = take_string(row);

	if (*thread && thread_matches(thread, search->wanted))
		*APPEND(search->series->ids, search->series->count) = series;
}

/* All rows of a series are of one thread name, even those sent before the name had a column. */
static int narrow_to_thread(struct window_set *chosen, const char *thread)
{
	static const struct window_query query = { "series, max(thread)", "processes",
						   .rest = "GROUP BY series" };
	AUTO_ID_SET struct id_set wanted = WANTED_SET;
	struct thread_search search = { thread, &wanted };
	int r;

	if (!chosen->has_threads)
		return fail(-ENXIO, "the fleet's tables have no names of threads yet; 'brprof "
				    "fleet init' adds them for later uploads");
	r = window_set_select(chosen, &query, take_series, &search);
	if (r < 0)
		return r;
	return pick(chosen, NULL, "series IN wanted", &wanted);
}

int window_set_choose(struct window_set *chosen, struct clickhouse *server,
		      const struct filter *filter, const struct fleet_scope *scope)
{
	AUTO_FREE char *tests = process_tests(filter);
	int r;

	*chosen = (struct window_set){ .server = server,
				       .first_time = UINT32_MAX,
				       .uploads = { "uploads" },
				       .binaries = DICT_OF(struct known_binary) };
	r = choose_windows(chosen, filter, scope);
	if (r < 0 || !chosen->uploads.count)
		return r;

	r = fleet_has_column(server, TABLE_PROCESSES, "thread");
	if (r < 0)
		return r;
	chosen->has_threads = r;

	r = tests ? pick(chosen, NULL, tests, NULL) : 0;
	if (r < 0)
		return r;
	r = *filter->thread ? narrow_to_thread(chosen, filter->thread) : 0;
	if (r < 0)
		return r;
	r = find_binaries(chosen);
	if (r < 0 || !*filter->build_id)
		return r;
	return narrow_to_build_id(chosen, filter->build_id);
}

void window_set_clear(struct window_set *chosen)
{
	id_set_clear(&chosen->uploads);
	id_set_clear(&chosen->processes);
	FOR_EACH(struct known_binary, known, &chosen->binaries)
		binary_clear(&known->binary);
	dict_clear(&chosen->binaries);
}
