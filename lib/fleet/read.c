/* SPDX-License-Identifier: BSD-2-Clause */
/* A fleet's windows and processes. Their counts are left to read_counts.c. */
#include "lib/base/parse.h"
#include "lib/fleet/reading.h"
#include "lib/fleet/spot.h"

/* Up to this many, processes whose weights could differ are read one by one for an optimizer. */
#define MAX_PROCESSES_APART 64

#define IF_AGREED(column, otherwise)                                                               \
	"if(min(" column ") = max(" column "), min(" column "), " otherwise ")"

struct known_sampling_config {
	uint64_t key;
	struct profile *profile;
};

struct reader {
	struct reading reading;
	uint64_t windows;
	struct dict sampling_configs;
	struct dict programs; /* numbers them, so that one has the same id under every recipe */
};

#define TAKE_STRING(row, field) take_string_into(row, field, sizeof(field))

static void take_sampling_config(struct cursor *row, struct sampling_config *sampling_config)
{
	AUTO_FREE char *mode_name = NULL;
	int mode;

	TAKE_STRING(row, sampling_config->source);
	TAKE_STRING(row, sampling_config->event);
	TAKE_STRING(row, sampling_config->counters);
	TAKE_STRING(row, sampling_config->filter);
	TAKE_STRING(row, sampling_config->cpu_model);
	sampling_config->frequency = take_u64(row);
	sampling_config->period = take_u64(row);
	sampling_config->capture = take_u64(row);
	sampling_config->slowdown = take_u64(row);
	sampling_config->depth = take_u32(row);
	sampling_config->callers = take_u32(row);
	sampling_config->predicted = take_u32(row) != 0;
	mode_name = take_string(row);
	mode = parse_choice(mode_name, mode_names);
	sampling_config->mode = mode < 0 ? 0 : mode;
	row->overrun |= mode < 0;
}

static void take_windows(struct cursor *row, void *context)
{
	struct reader *reader = context;
	uint64_t id = take_u64(row);
	struct known_sampling_config *known = dict_put(&reader->sampling_configs, &id);
	struct window sum = { 0 };

	take_sampling_config(row, &sum.sampling_config);
	TAKE_STRING(row, sum.reason);
	TAKE_STRING(row, sum.host);
	TAKE_STRING(row, sum.boot_id);
	sum.start = take_u64(row);
	sum.end = take_u64(row);
	sum.duration = take_u64(row);
	reader->windows += take_u64(row);
	known->profile = profiles_like(reader->reading.profiles, &sum);
	window_merge(&known->profile->window, &sum);
}

static int read_windows(struct reader *reader)
{
	/* clang-format off */
	static const struct chosen_query query = {
		"recipe, any(source), any(event), any(counters), any(branch_filter), any(cpu_model),"
		" any(frequency), any(period), any(capture), any(slowdown), any(depth), any(callers),"
		" any(predicted), any(mode), max(reason), " IF_AGREED("host", "''") ", "
		IF_AGREED("boot_id", "''") ", min(start_time), max(end_time), sum(duration),"
		" count()",
		"windows", .rest = "GROUP BY recipe ORDER BY min(start_time), recipe", .sums = true,
	};
	/* clang-format on */
	int r = choice_select(&reader->reading.choice, &query, take_windows, reader);

	return r >= 0 && reader->windows != reader->reading.choice.uploads.count ? fail_unbalanced()
										 : r;
}

/* An answer that names a recipe of no chosen window makes no sense. */
static struct profile *take_profile(struct reader *reader, struct cursor *row)
{
	uint64_t id = take_u64(row);
	const struct known_sampling_config *known = dict_get(&reader->sampling_configs, &id);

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

static int read_counters(struct reader *reader)
{
	static const struct chosen_query query = {
		"recipe, counter_names, sum(counter_values)",
		"windows",
		"counter_names, counter_values",
		.rest = "GROUP BY recipe, counter_names",
		.sums = true,
	};

	return choice_select(&reader->reading.choice, &query, take_counter, reader);
}

/* For an optimizer, each group stays a process of its own, as it has a weight of its own. */
static struct process_id id_of(struct reader *reader, uint64_t group, char *const *labels)
{
	struct digest program = { reader->reading.focus ? group : 0 };

	digest_text(&program, labels[LABEL_COMM]);
	digest_text(&program, labels[LABEL_EXE]);
	digest_text(&program, labels[LABEL_UNIT]);
	return (struct process_id){ .pid = PID_OF_SUM,
				    .exec_id = dict_add(&reader->programs, &program) };
}

/* A sum keeps what its parts agree on. */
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

static void add_group(struct reader *reader, uint64_t group, struct profile *profile,
		      const struct process *seen)
{
	struct process_id id = id_of(reader, group, seen->labels);
	bool first = !dict_get(&profile->processes, &id);
	struct process *process = processes_put(&profile->processes, &id);
	struct target_process *target = dict_put(&reader->reading.targets, &group);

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

	/* A newer daemon may keep more counters. */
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

static int read_processes(struct reader *reader)
{
	const char *group = reader->reading.group;
	/* clang-format off */
	AUTO_FREE char *columns = xasprintf(
		"%s, any(recipe), max(comm), max(exe), " IF_AGREED("cgroup", "''") ", max(unit), "
		IF_AGREED("container", "''") ", min(uid), max(uid), sumForEach(books)", group);
	/* clang-format on */
	AUTO_FREE char *rest = xasprintf("GROUP BY %s ORDER BY %s", group, group);
	struct chosen_query query = { columns, "processes", .rest = rest, .sums = true };

	return choice_select(&reader->reading.choice, &query, take_group, reader);
}

/* With these, the optimizer can say what ran in the subject's stead. */
static void add_all_binaries(const struct choice *choice, struct profile *profile)
{
	FOR_EACH(const struct known_binary, known, &choice->binaries)
		binaries_add(&profile->binaries, &known->binary);
}

static int find_subjects(struct reading *reading)
{
	struct id_set *subjects = &reading->subjects;

	FOR_EACH(const struct known_binary, known, &reading->choice.binaries)
		if (reading->focus->is_subject(&known->binary, reading->focus->context))
			*APPEND(subjects->ids, subjects->count) = known->key;
	if (reading->profiles->count)
		add_all_binaries(&reading->choice, reading->profiles->items[0]);
	return choice_narrow(&reading->choice, subjects);
}

/* A process weighs by its mean period, and by the length of records, which its stacks tell. */
static int plan_weighing(struct reading *reading)
{
	static const struct chosen_query query = { "uniqExact(process)", "processes" };
	AUTO_ID_SET struct id_set count = { 0 };
	bool periods_vary = false;
	int r;

	reading->wants_stacks = false;
	for (size_t i = 0; i < reading->profiles->count; i++) {
		const struct sampling_config *first =
			&reading->profiles->items[0]->window.sampling_config;
		const struct sampling_config *sampling_config =
			&reading->profiles->items[i]->window.sampling_config;

		periods_vary |= sampling_config_period_varies(sampling_config);
		reading->wants_stacks |= sampling_config->depth != first->depth ||
					 sampling_config->predicted != first->predicted;
	}
	if (!periods_vary && !reading->wants_stacks)
		return 0;

	r = choice_select(&reading->choice, &query, collect_id, &count);
	if (r >= 0 && count.count && count.ids[0] <= MAX_PROCESSES_APART)
		reading->group = "process";
	return r;
}

static int check_counters(const struct reader *reader)
{
	FOR_EACH(const struct target_process, target, &reader->reading.targets) {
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

static int read_chosen(struct reader *reader)
{
	struct reading *reading = &reader->reading;
	int r = read_windows(reader);

	if (r >= 0 && reading->focus)
		r = find_subjects(reading) ?: plan_weighing(reading);
	if (r >= 0 && !reading->choice.picked)
		r = read_counters(reader);
	r = r ?: read_processes(reader);
	if (r < 0 || !reading->targets.count)
		return r;

	r = read_fleet_counts(reading);
	return r < 0 || reading->focus ? r : check_counters(reader);
}

int fleet_read(struct clickhouse *server, const struct filter *filter,
	       const struct fleet_scope *scope, const struct fleet_focus *focus,
	       struct profiles *into)
{
	struct reader reader = {
		.reading = { .profiles = into,
			     .focus = focus,
			     .subjects = WANTED_SET,
			     .group = "series",
			     .targets = DICT_OF(struct target_process),
			     .wants_stacks = true },
		.sampling_configs = DICT_OF(struct known_sampling_config),
		.programs = DICT_OF(struct { struct digest key; }),
	};
	int r = choice_make(&reader.reading.choice, server, filter, scope);

	if (r >= 0 && reader.reading.choice.uploads.count)
		r = read_chosen(&reader);

	choice_clear(&reader.reading.choice);
	id_set_clear(&reader.reading.subjects);
	dict_clear(&reader.reading.targets);
	dict_clear(&reader.sampling_configs);
	dict_clear(&reader.programs);
	return r;
}
