/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a fleet's windows and processes. Each kind of record is read by a file of its own. */
#include "lib/base/parse.h"
#include "lib/fleet/builder.h"
#include "lib/fleet/file_place.h"
#include "lib/fleet/migration.h"
#include "lib/profile/threads.h"

/* An optimizer weighs each process, so up to this many are read apart if their weights differ. */
#define MAX_PROCESSES_APART 64

#define IF_AGREED(column, otherwise)                                                               \
	"if(min(" column ") = max(" column "), min(" column "), " otherwise ")"

struct known_config {
	uint64_t key;
	struct profile *profile;
};

#define TAKE_STRING(row, field) take_string_into(row, field, sizeof(field))

static void take_sampling_config(struct cursor *row, struct sampling_config *config)
{
	AUTO_FREE char *mode_name = NULL;
	int mode;

	TAKE_STRING(row, config->source);
	TAKE_STRING(row, config->event);
	TAKE_STRING(row, config->counters);
	TAKE_STRING(row, config->filter);
	TAKE_STRING(row, config->cpu_model);
	config->frequency = take_u64(row);
	config->period = take_u64(row);
	config->capture = take_u64(row);
	config->slowdown = take_u64(row);
	config->depth = take_u32(row);
	config->callers = take_u32(row);
	config->looks_ahead = take_u32(row) != 0;
	mode_name = take_string(row);
	mode = parse_choice(mode_name, mode_names);
	config->mode = mode < 0 ? 0 : mode;
	row->overrun |= mode < 0;
}

static void take_windows(struct cursor *row, void *context)
{
	struct fleet_reader *reader = context;
	uint64_t id = take_u64(row);
	struct known_config *known = dict_put(&reader->configs, &id);
	struct window sum = { 0 };

	take_sampling_config(row, &sum.sampling_config);
	TAKE_STRING(row, sum.reason);
	TAKE_STRING(row, sum.host);
	TAKE_STRING(row, sum.boot_id);
	sum.start = take_u64(row);
	sum.end = take_u64(row);
	sum.duration = take_u64(row);
	reader->windows += take_u64(row);
	sum.sampling_config.burst_interval = take_u64(row);
	known->profile = profiles_like(reader->profiles, &sum);
	window_merge(&known->profile->window, &sum);
}

static int read_windows(struct fleet_reader *reader)
{
	struct window_query query = { .table = "windows",
				      .sums = true,
				      .rest = "GROUP BY recipe ORDER BY min(start_time), recipe" };
	AUTO_FREE char *columns = NULL;
	int r = fleet_has_column(reader->chosen.server, TABLE_WINDOWS, "burst_interval");

	if (r < 0)
		return r;

	/* clang-format off */
	columns = xasprintf(
		"recipe, any(source), any(event), any(counters), any(branch_filter), any(cpu_model),"
		" any(frequency), any(period), any(capture), any(slowdown), any(depth), any(callers),"
		" any(predicted), any(mode), max(reason), " IF_AGREED("host", "''") ", "
		IF_AGREED("boot_id", "''") ", min(start_time), max(end_time), sum(duration),"
		" count(), %s", r ? "max(burst_interval)" : "toUInt64(0)");
	/* clang-format on */
	query.columns = columns;
	r = window_set_select(&reader->chosen, &query, take_windows, reader);
	if (r < 0)
		return r;
	return reader->windows == reader->chosen.uploads.count ? 0 : fail_unbalanced();
}

/* Reads a configuration's id and gives its profile. An unknown id makes the row malformed. */
static struct profile *take_profile(struct fleet_reader *reader, struct cursor *row)
{
	uint64_t id = take_u64(row);
	const struct known_config *known = dict_get(&reader->configs, &id);

	row->overrun |= !known;
	return known ? known->profile : NULL;
}

static void take_counter(struct cursor *row, void *context)
{
	struct profile *profile = take_profile(context, row);
	AUTO_FREE char *wanted = take_string(row);
	uint64_t sum = take_u64(row), *value;
	char name[COUNTER_NAME_SIZE];

	for (size_t i = 0; profile && (value = window_counter(&profile->window, i, name)); i++)
		if (streq(name, wanted))
			*value += sum;
}

static int read_counters(struct fleet_reader *reader)
{
	static const struct window_query query = {
		.columns = "recipe, counter_names, sum(counter_values)",
		.table = "windows",
		.arrays = "counter_names, counter_values",
		.rest = "GROUP BY recipe, counter_names",
		.sums = true,
	};

	return window_set_select(&reader->chosen, &query, take_counter, reader);
}

/* Gives the id of the process that a group is summed into. An optimizer keeps each apart. */
static struct process_id id_of(struct fleet_reader *reader, uint64_t group, char *const *labels)
{
	struct digest program = { reader->focus ? group : 0 };
	struct process sum = { .key.pid = PID_OF_SUM };

	digest_text(&program, labels[LABEL_COMM]);
	digest_text(&program, labels[LABEL_EXE]);
	digest_text(&program, labels[LABEL_UNIT]);
	sum.key.exec_id = dict_add(&reader->programs, &program);
	return process_with_thread(&sum, labels[LABEL_THREAD]).key;
}

/* A sum of processes keeps only the labels and the uid that they all agree on. */
static void describe(struct process *process, const struct process *seen, bool first)
{
	if (first)
		process_describe(process, seen);
	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (!streq(process->labels[i], seen->labels[i]))
			free_pointer(&process->labels[i]);
	if (process->uid != seen->uid)
		process->uid = OWNER_UNKNOWN;
}

static void add_group(struct fleet_reader *reader, uint64_t group, struct profile *profile,
		      const struct process *seen)
{
	struct process_id id = id_of(reader, group, seen->labels);
	bool first = !dict_get(&profile->processes, &id);
	struct process *process = processes_put(&profile->processes, &id);
	struct target_process *target = dict_put(&reader->targets, &group);

	describe(process, seen, first);
	counters_add(&process->counters, &seen->counters);
	target->profile = profile;
	target->number = dict_number(&profile->processes, process);
}

static void take_group(struct cursor *row, void *context)
{
	uint64_t group = take_u64(row), counters;
	struct profile *profile = take_profile(context, row);
	struct process seen = { .owner = { OWNER_NONE, OWNER_NONE } };

	for (size_t i = 0; i < LABEL_COUNT; i++) {
		seen.labels[i] = take_string(row);
		if (!*seen.labels[i])
			free_pointer(&seen.labels[i]);
	}
	seen.uid = take_u32(row);
	if (take_u32(row) != seen.uid)
		seen.uid = OWNER_UNKNOWN;

	/* The row says how many counters it has: a newer daemon may keep more. */
	counters = take_number(row);
	for (uint64_t i = 0; i < counters && !row->overrun; i++) {
		uint64_t value = take_u64(row);

		if (i < COUNTER_COUNT)
			seen.counters.count[i] = value;
	}
	if (profile)
		add_group(context, group, profile, &seen);
	process_clear(&seen);
}

static int read_processes(struct fleet_reader *reader)
{
	const char *group = reader->group;
	/* clang-format off */
	AUTO_FREE char *columns = xasprintf(
		"%s, any(recipe), max(comm), max(exe), " IF_AGREED("cgroup", "''") ", max(unit), "
		IF_AGREED("container", "''") ", %s, min(uid), max(uid), sumForEach(books)",
		group, reader->chosen.has_threads && reader->wants_threads ? "max(thread)" : "''");
	/* clang-format on */
	AUTO_FREE char *rest = xasprintf("GROUP BY %s ORDER BY %s", group, group);
	struct window_query query = { columns, "processes", .rest = rest, .sums = true };

	return window_set_select(&reader->chosen, &query, take_group, reader);
}

/*
 * Reads processes apart if their weights can differ. A weight depends on the process's mean period
 * and, where branch records differ in length, on its stacks, which tell that length. Look-ahead
 * needs them too, for the code that its traces do not reach.
 */
static int plan_weighing(struct fleet_reader *reader)
{
	static const struct window_query query = { "uniqExact(process)", "processes" };
	AUTO_ID_SET struct id_set count = { 0 };
	struct profile **profiles = reader->profiles->items;
	bool periods_vary = false, weights_vary = false;
	int r;

	reader->wants_stacks = false;
	for (size_t i = 0; i < reader->profiles->count; i++) {
		const struct sampling_config *first = &profiles[0]->window.sampling_config;
		const struct sampling_config *config = &profiles[i]->window.sampling_config;

		periods_vary |= sampling_config_period_varies(config);
		weights_vary |=
			config->depth != first->depth || config->looks_ahead != first->looks_ahead;
		reader->wants_stacks |= weights_vary || config->looks_ahead;
	}
	if (!periods_vary && !weights_vary)
		return 0;

	r = window_set_select(&reader->chosen, &query, collect_id, &count);
	if (r < 0)
		return r;
	if (count.count && count.ids[0] <= MAX_PROCESSES_APART)
		reader->group = "process";
	return 0;
}

/* Leaves only the processes that ran a subject, which is a binary that the optimizer asks for. */
static int apply_focus(struct fleet_reader *reader)
{
	struct id_set *subjects = &reader->subjects;
	int r;

	FOR_EACH(const struct known_binary, known, &reader->chosen.binaries) {
		if (reader->focus->is_subject(&known->binary, reader->focus->context))
			*APPEND(subjects->ids, subjects->count) = known->key;

		/* Add every binary, so the optimizer can say what ran instead of its subject. */
		if (reader->profiles->count)
			binaries_add(&reader->profiles->items[0]->binaries, &known->binary);
	}
	r = window_set_narrow(&reader->chosen, subjects);
	if (r < 0)
		return r;
	return plan_weighing(reader);
}

static int check_counters(const struct fleet_reader *reader)
{
	FOR_EACH(const struct target_process, target, &reader->targets) {
		const struct process *process =
			dict_row(&target->profile->processes, target->number);
		uint64_t branches = 0;

		FOR_EACH(const struct step, step, &process->steps)
			branches += step->count;
		if (branches != process->counters.count[COUNT_BRANCHES])
			return fail_unbalanced();
	}
	return 0;
}

static int read_chosen(struct fleet_reader *reader)
{
	int r = read_windows(reader);

	if (r < 0)
		return r;
	r = reader->focus ? apply_focus(reader) : 0;
	if (r < 0)
		return r;
	r = reader->chosen.picked ? 0 : read_counters(reader);
	if (r < 0)
		return r;
	r = read_processes(reader);
	if (r < 0 || !reader->targets.count || !reader->wants_records)
		return r;
	r = read_fleet_counts(reader);
	if (r < 0 || reader->focus)
		return r;
	return check_counters(reader);
}

static void reader_clear(struct fleet_reader *reader)
{
	window_set_clear(&reader->chosen);
	id_set_clear(&reader->subjects);
	dict_clear(&reader->targets);
	dict_clear(&reader->configs);
	dict_clear(&reader->programs);
}

int fleet_read(struct clickhouse *server, const struct filter *filter,
	       const struct fleet_scope *scope, const struct fleet_focus *focus,
	       struct profiles *into)
{
	__attribute__((cleanup(reader_clear))) struct fleet_reader reader = {
		.profiles = into,
		.focus = focus,
		.subjects = WANTED_SET,
		.group = "series",
		.targets = DICT_OF(struct target_process),
		.wants_records = detail_record_kinds(&filter->detail),
		.wants_stacks = true,
		.wants_traces = !focus &&
				(detail_record_kinds(&filter->detail) & 1U << PROFILE_WHOLE_TRACES),
		.wants_threads = !filter->detail.without_threads,
		.configs = DICT_OF(struct known_config),
		.programs = DICT_OF(struct { struct digest key; }),
	};
	int r = window_set_choose(&reader.chosen, server, filter, scope);

	if (r < 0 || !reader.chosen.uploads.count)
		return r;
	return read_chosen(&reader);
}
