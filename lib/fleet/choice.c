/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/choice.h"

#include <inttypes.h>

#include "lib/base/text.h"

#define SECONDS_A_DAY (DAY / SECOND)
#define PROCESS_KEY "bitXor(upload, process)"

/* No query gives a column an alias, whose meaning differs between versions. */
int choice_select(const struct choice *choice, const struct chosen_query *query, row_visitor *visit,
		  void *context)
{
	bool by_process = choice->picked && !streq(query->table, "windows");
	AUTO_FREE char *source = xasprintf(
		"%s%s%s%s PREWHERE time >= toDateTime(%" PRIu64 ") AND time <= toDateTime(%" PRIu64
		") AND %s%s%s %s",
		query->table, query->sums ? " FINAL" : "", query->arrays ? " ARRAY JOIN " : "",
		query->arrays ?: "", choice->first_time, choice->last_time,
		by_process ? PROCESS_KEY " IN picked" : "upload IN uploads",
		query->condition ? " AND " : "", query->condition ?: "", query->rest ?: "");
	struct query whole = {
		query->columns,
		source,
		{ by_process ? &choice->processes : &choice->uploads, query->wanted,
		  query->witnesses },
		.wide = streq(query->table, "steps") || streq(query->table, "stacks"),
	};

	return clickhouse_select(choice->server, &whole, visit, context);
}

int choice_select_names(const struct choice *choice, const struct chosen_query *query,
			row_visitor *visit, void *context)
{
	AUTO_FREE char *source =
		xasprintf("%s WHERE day >= toDate(toUInt16(%llu)) AND day <= toDate(toUInt16(%llu))"
			  " AND binary_id IN wanted %s",
			  query->table, choice->first_time / SECONDS_A_DAY,
			  choice->last_time / SECONDS_A_DAY, query->rest);

	if (!query->wanted->count)
		return 0;
	return clickhouse_select(choice->server,
				 &(struct query){ query->columns, source, { query->wanted } },
				 visit, context);
}

void collect_id(struct cursor *row, void *context)
{
	struct id_set *set = context;

	*APPEND(set->ids, set->count) = take_u64(row);
}

/* Adds "BEFORE text AFTER". */
static void add_test(char **tests, const char *joint, const char *before, const char *text,
		     const char *after)
{
	AUTO_FREE char *value = sql_string(text);

	text_extend(tests, joint, xasprintf("%s%s%s", before, value, after));
}

/* To free. It is filter_takes_window in SQL, and the scope. */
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
	struct choice *choice = context;
	uint64_t time;

	collect_id(row, &choice->uploads);
	time = take_u32(row);
	choice->first_time = min(choice->first_time, time);
	choice->last_time = max(choice->last_time, time);
}

/* Of the uploads of one window, of which there may be several, one counts. */
static int choose_windows(struct choice *choice, const struct filter *filter,
			  const struct fleet_scope *scope)
{
	AUTO_FREE char *tests = window_tests(filter, scope);
	AUTO_FREE char *source =
		xasprintf("windows WHERE %s GROUP BY host, boot_id, sequence", tests);

	return clickhouse_select(choice->server,
				 &(struct query){ "max(upload), argMax(time, upload)", source },
				 take_window, choice);
}

/* To free; NULL if there are none. It is filter_takes_process in SQL. */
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

static int pick(struct choice *choice, const char *arrays, const char *tests,
		const struct id_set *wanted)
{
	AUTO_FREE char *rest = xasprintf("WHERE %s GROUP BY " PROCESS_KEY, tests);
	struct chosen_query query = { PROCESS_KEY, "processes", arrays, NULL, rest, wanted };
	struct id_set picked = { "picked" };
	int r = choice_select(choice, &query, collect_id, &picked);

	id_set_clear(&choice->processes);
	choice->processes = picked;
	choice->picked = true;
	return r;
}

int choice_narrow(struct choice *choice, const struct id_set *wanted)
{
	return pick(choice, "binary_ids", "binary_ids IN wanted", wanted);
}

static void take_binary(struct cursor *row, void *context)
{
	struct choice *choice = context;
	uint64_t id = take_u64(row);
	struct binary *binary = &((struct known_binary *)dict_put(&choice->binaries, &id))->binary;
	struct cursor lists[3];

	binary_clear(binary);
	binary->path = take_string(row);
	take_string_into(row, binary->build_id, sizeof(binary->build_id));
	binary->fingerprint = take_u64(row);
	binary->origin.inode = id; /* which keeps it apart from a twin with other segments */
	for (size_t i = 0; i < LENGTH(lists); i++)
		lists[i] = take_cursor(row, min(take_number(row), UINT32_MAX) * sizeof(uint64_t));
	while (lists[0].left)
		binary_add_segment(binary,
				   &(struct segment){ take_u64(&lists[0]), take_u64(&lists[1]),
						      take_u64(&lists[2]) });
}

static int find_binaries(struct choice *choice)
{
	AUTO_ID_SET struct id_set seen = WANTED_SET;
	struct chosen_query ids = { "binary_ids", "processes", "binary_ids",
				    .rest = "GROUP BY binary_ids" };
	struct chosen_query binaries = {
		"binary_id, min(path), any(build_id), any(fingerprint), any(segment_offsets),"
		" any(segment_addresses), any(segment_sizes)",
		"binaries", .rest = "GROUP BY binary_id", .wanted = &seen
	};
	int r = choice_select(choice, &ids, collect_id, &seen)
			?: choice_select_names(choice, &binaries, take_binary, choice);

	if (r >= 0 && choice->binaries.count != seen.count)
		return fail(-EIO, "the fleet lacks binaries that its windows name; if old data was "
				  "being expired, try again");
	return r;
}

static int narrow_to_build_id(struct choice *choice, const char *build_id)
{
	AUTO_ID_SET struct id_set wanted = WANTED_SET;

	FOR_EACH(const struct known_binary, known, &choice->binaries)
		if (build_id_matches(known->binary.build_id, build_id))
			*APPEND(wanted.ids, wanted.count) = known->key;
	return choice_narrow(choice, &wanted);
}

int choice_make(struct choice *choice, struct clickhouse *server, const struct filter *filter,
		const struct fleet_scope *scope)
{
	AUTO_FREE char *tests = process_tests(filter);
	int r;

	*choice = (struct choice){ server, UINT32_MAX, .uploads = { "uploads" },
				   .binaries = DICT_OF(struct known_binary) };
	r = choose_windows(choice, filter, scope);
	if (r < 0 || !choice->uploads.count)
		return r;

	r = (tests ? pick(choice, NULL, tests, NULL) : 0) ?: find_binaries(choice);
	return r >= 0 && *filter->build_id ? narrow_to_build_id(choice, filter->build_id) : r;
}

void choice_clear(struct choice *choice)
{
	id_set_clear(&choice->uploads);
	id_set_clear(&choice->processes);
	FOR_EACH(struct known_binary, known, &choice->binaries)
		binary_clear(&known->binary);
	dict_clear(&choice->binaries);
}
