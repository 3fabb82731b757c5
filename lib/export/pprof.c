/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/export/pprof.h"

#include "lib/analysis/weight.h"
#include "lib/base/version.h"
#include "lib/code/resolve.h"
#include "lib/estimate/estimates.h"
#include "lib/export/formats.h"
#include "lib/export/pprof_message.h"
#include "lib/json/objects.h"

/* Pyroscope's limits: it refuses more samples than this, and by default more bytes at once. */
#define PUBLIC_SAMPLES 16000
#define PUBLIC_SIZE 2000000

enum measure {
	MEASURE_SAMPLES,
	MEASURE_WEIGHT, /* what the samples stand for: CPU time, or events */
	MEASURE_BRANCHES,
	MEASURE_MISPREDICTIONS,
	MEASURE_CYCLES,
	MEASURE_ESTIMATED_MISPREDICTIONS,
	MEASURE_COUNT,
};

/* What becomes one of pprof's samples. */
struct row {
	struct digest key;
	const struct process *process; /* one of the processes that it stands for, or NULL */
	uint32_t frames;
	bool innermost_only;
	bool is_branch;   /* `frames` is no chain, but the place of a branch */
	const char *root; /* a marker outside the frames, or NULL */
	uint64_t values[MEASURE_COUNT];
};

struct writer {
	const struct profile *profile;
	bool public;
	bool weighs_time;
	bool has[MEASURE_COUNT];
	double branches_per_weight; /* 0 if no stack is weighed */
	double carried;             /* what rounding has taken from the weighted branches so far */
	struct dict rows;           /* the most sampled first */
	char *shortage;             /* says that there are too few traces, or is NULL */
};

static void writer_clear(struct writer *writer)
{
	dict_clear(&writer->rows);
	free(writer->shortage);
}

static void choose_measures(struct writer *writer)
{
	const struct sampling_config *config = &writer->profile->window.sampling_config;
	struct counters totals = profile_totals(writer->profile);
	const __u64 *count = totals.count;

	writer->weighs_time = sampling_config_weighs_time(config);
	writer->has[MEASURE_SAMPLES] = true;
	writer->has[MEASURE_WEIGHT] =
		(writer->weighs_time && !count[COUNT_SAMPLES]) || counters_weight(&totals, config);
	writer->has[MEASURE_BRANCHES] = config->depth || count[COUNT_BRANCHES];
	writer->has[MEASURE_MISPREDICTIONS] = count[COUNT_MISPREDICTED] || count[COUNT_PREDICTED];
	writer->has[MEASURE_CYCLES] = count[COUNT_CYCLES];
}

/* Gives a row's innermost frame, or NULL. It may lie in `room`. */
static const struct chain_key *first_frame(const struct row *row, struct chain_key *room)
{
	if (row->frames == NO_ROW)
		return NULL;
	if (!row->is_branch && !row->innermost_only)
		return process_chain(row->process, row->frames);

	room->place =
		row->is_branch ? row->frames : process_chain(row->process, row->frames)->place;
	room->outer = NO_ROW;
	return room;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `link` is being declared */
#define FOR_EACH_FRAME(link, row)                                                                  \
	for (const struct chain_key *link = first_frame(row, &(struct chain_key){ 0 }); link;      \
	     link = process_chain((row)->process, link->outer))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds a row's values to the row that looks the same in pprof, which may be a new one. */
static void add_row(const struct writer *writer, struct dict *rows, const struct row *row)
{
	const struct process *process = row->process;
	struct digest key = digest_of(row->root);
	struct row *sum;

	for (size_t i = 0; process && i < LENGTH(pprof_labels); i++)
		digest_text(&key, process->labels[pprof_labels[i]] ?: "");
	if (process && !writer->public)
		digest_bytes(&key, &process->key, sizeof(process->key));
	FOR_EACH_FRAME(link, row)
	{
		struct location location = profile_locate(writer->profile, process, link->place);

		pprof_digest_frame(&key, &location, writer->public);
	}

	sum = dict_put(rows, &key);
	sum->process = process;
	sum->frames = row->frames;
	sum->innermost_only = row->innermost_only;
	sum->is_branch = row->is_branch;
	sum->root = row->root;
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		sum->values[i] += row->values[i];
}

static bool may_be_traced(const struct process *process, const struct stack *stack)
{
	const struct chain_key *leaf = process_chain(process, stack->key.frames);

	return leaf && process_place(process, leaf->place)->context == CONTEXT_USER;
}

/*
 * Look-ahead's branches are weighted, on the scale that keeps their total. Beside branches without
 * weights, the scale gives a sample as many as theirs have, since only some samples are traced.
 */
static void find_branch_scale(struct writer *writer)
{
	double weight = 0, branches = 0, samples = 0, other_branches = 0, other_samples = 0;

	FOR_EACH(const struct process, process, &writer->profile->processes) {
		FOR_EACH(const struct stack, stack, &process->stacks) {
			if (stack->key.flags & STACK_WEIGHED) {
				weight += (double)stack_weight(stack);
				branches += stack_weight(stack) ? (double)stack->branches : 0;
				samples +=
					may_be_traced(process, stack) ? (double)stack->samples : 0;
			} else if (stack->branches) {
				other_branches += (double)stack->branches;
				other_samples += (double)stack->samples;
			}
		}
	}
	if (samples > 0 && other_samples > 0)
		branches = samples * other_branches / other_samples;
	writer->branches_per_weight = weight > 0 ? branches / weight : 0;
	writer->carried = 0.5;
}

static uint64_t weighted_branches(struct writer *writer, const struct stack *stack)
{
	uint64_t branches;

	if (!stack_weight(stack))
		return stack->branches;
	writer->carried += (double)stack_weight(stack) * writer->branches_per_weight;
	branches = writer->carried < 0x1p63 ? (uint64_t)writer->carried : INT64_MAX;
	writer->carried -= (double)branches;
	return branches;
}

/* Samples that the counters have and the stacks lack get a row "[lost]", so that totals hold. */
static void add_process(struct writer *writer, const struct process *process,
			const struct counters *counters)
{
	struct row rest = {
		.process = process,
		.frames = NO_ROW,
		.root = "[lost]",
		.values = { counters->count[COUNT_SAMPLES],
			    counters_weight(counters, &writer->profile->window.sampling_config),
			    counters->count[COUNT_BRANCHES], counters->count[COUNT_MISPREDICTED],
			    counters->count[COUNT_CYCLES] },
	};
	uint64_t *left = rest.values;

	for (uint32_t number = 0; process && number < process->stacks.count; number++) {
		const struct stack *stack = dict_row(&process->stacks, number);
		uint64_t weight = (unsigned __int128)left[MEASURE_WEIGHT] * stack->samples /
				  max(max(left[MEASURE_SAMPLES], stack->samples), 1);
		struct row row = {
			.process = process,
			.frames = stack->key.frames,
			.root = stack->key.flags & STACK_CUT ? "[truncated]" : NULL,
			.values = { stack->samples, weight, stack->branches, stack->mispredicted,
				    stack_cycles(stack) },
		};

		if (row.frames == NO_ROW && !row.root)
			row.root = "[unknown]";
		for (size_t i = 0; i < MEASURE_COUNT; i++)
			left[i] -= min(left[i], row.values[i]);
		row.values[MEASURE_BRANCHES] = weighted_branches(writer, stack);
		add_row(writer, &writer->rows, &row);
	}
	if (memcmp(left, (uint64_t[MEASURE_COUNT]){ 0 }, sizeof(rest.values)) != 0)
		add_row(writer, &writer->rows, &rest);
}

/* Traces have no stacks, so each branch gets a row of its own, on the scale of "branches". */
static void add_estimates(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	CLEANUP(estimates_free) struct estimates *estimates = estimates_new(profile);
	AUTO_DICT struct dict parts = estimates_by_process(estimates);
	double branches = 0, carried = 0.5;

	FOR_EACH(const struct row, row, &writer->rows)
		branches += (double)row->values[MEASURE_BRANCHES];
	writer->has[MEASURE_ESTIMATED_MISPREDICTIONS] = estimates_are_known(estimates);
	writer->shortage = estimates_shortage(estimates);
	FOR_EACH(const struct estimated_part, part, &parts) {
		struct row row = { .process = dict_row(&profile->processes, part->process),
				   .frames = part->place,
				   .is_branch = true };
		uint64_t *value = &row.values[MEASURE_ESTIMATED_MISPREDICTIONS];

		/* What rounding takes from one row goes to the next, so that the total holds. */
		carried += branches * part->per_taken_branch;
		*value = carried < 0x1p63 ? (uint64_t)carried : INT64_MAX;
		carried -= (double)*value;
		if (*value)
			add_row(writer, &writer->rows, &row);
	}
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;
	int order = compare_numbers(b->values[MEASURE_SAMPLES], a->values[MEASURE_SAMPLES]);

	if (!order)
		order = compare_numbers(b->values[MEASURE_ESTIMATED_MISPREDICTIONS],
					a->values[MEASURE_ESTIMATED_MISPREDICTIONS]);
	return order ?: memcmp(&a->key, &b->key, sizeof(a->key));
}

static void gather(struct writer *writer)
{
	choose_measures(writer);
	find_branch_scale(writer);
	writer->rows = DICT_OF(struct row);
	FOR_EACH(const struct process, process, &writer->profile->processes)
		add_process(writer, process, &process->counters);
	add_process(writer, NULL, &writer->profile->window.unattributed);
	if (profile_needs_estimates(writer->profile))
		add_estimates(writer);
	dict_sort(&writer->rows, compare_rows);
}

/*
 * Reduces the rows to at most `limit`. The most sampled stay whole, a quarter of the room is for
 * the innermost functions of the next ones, and one row takes the rest. Rows of estimates have no
 * samples to rank by, so the largest get up to an eighth of the room first.
 */
static struct dict fold(const struct writer *writer, size_t limit)
{
	AUTO_DICT struct dict shortened = DICT_OF(struct row);
	struct dict rows = DICT_OF(struct row);
	const struct row *last_kept = NULL;

	FOR_EACH(const struct row, row, &writer->rows) {
		if (row->is_branch && rows.count < limit / 8) {
			add_row(writer, &rows, row);
			last_kept = row;
		}
	}
	FOR_EACH(const struct row, original, &writer->rows) {
		struct row row = *original;
		bool whole = rows.count < limit - limit / 4 - 1;

		if (row.is_branch && last_kept && original <= last_kept)
			continue;
		if (!whole && row.frames != NO_ROW) {
			row.innermost_only = true;
			row.root = "[other callers]";
		}
		add_row(writer, whole ? &rows : &shortened, &row);
	}

	dict_sort(&shortened, compare_rows);
	FOR_EACH(struct row, row, &shortened) {
		if (rows.count >= limit - 1) {
			row->process = NULL;
			row->frames = NO_ROW;
			row->root = "[other]";
		}
		add_row(writer, &rows, row);
	}
	return rows;
}

static void describe(const struct writer *writer, struct pprof_message *message)
{
	static const char *const names[MEASURE_COUNT] = { "samples",  "events",
							  "branches", "mispredictions",
							  "cycles",   "estimated_mispredictions" };
	const struct sampling_config *config = &writer->profile->window.sampling_config;
	struct counters totals = profile_totals(writer->profile);
	uint64_t samples = totals.count[COUNT_SAMPLES];
	AUTO_FREE char *comment = xasprintf(
		"brprof %s, source %s%s%s%s%s%s", brprof_version, config->source,
		*config->event ? ", event " : "", config->event,
		config->looks_ahead ? "; the branches are worked out from the code" : "",
		writer->branches_per_weight > 0 ? ", and weighted" : "",
		sampling_config_estimates_time(config) ? "; the times are estimated from cycles"
						       : "");

	for (size_t i = 0; i < MEASURE_COUNT; i++) {
		bool is_time = i == MEASURE_WEIGHT && writer->weighs_time;

		if (writer->has[i])
			pprof_add_measure(message, is_time ? "cpu" : names[i],
					  is_time ? "nanoseconds" : "count");
	}

	if (!writer->has[MEASURE_WEIGHT])
		pprof_set_period(message, MEASURE_SAMPLES, 1);
	else if (writer->weighs_time && config->frequency)
		pprof_set_period(message, MEASURE_WEIGHT, SECOND / config->frequency);
	else
		pprof_set_period(message, MEASURE_WEIGHT,
				 samples ? counters_weight(&totals, config) / samples
					 : config->period);
	pprof_add_comment(message, comment);
	if (writer->shortage)
		pprof_add_comment(message, writer->shortage);
}

static void add_main_program(const struct profile *profile, struct pprof_message *message)
{
	AUTO_LISTED struct dict processes = list_processes(profile);
	const struct listed_process *first = processes.rows;

	if (!processes.count)
		return;

	FOR_EACH(const struct mapping_key, mapping, &first->threads[0]->mappings) {
		const struct binary *binary =
			mapping->binary == NO_ROW ? NULL
						  : dict_row(&profile->binaries, mapping->binary);

		if (binary && streq(binary->path, first->threads[0]->labels[LABEL_EXE]))
			pprof_add_mapping(message, mapping, binary);
	}
}

static void add_sample(const struct writer *writer, struct pprof_message *message,
		       const struct row *row)
{
	uint64_t values[MEASURE_COUNT];
	size_t count = 0;

	for (size_t i = 0; i < MEASURE_COUNT; i++)
		if (writer->has[i])
			values[count++] = row->values[i];
	pprof_add_sample(message, row->process, values);

	FOR_EACH_FRAME(link, row)
	{
		struct location location =
			profile_locate(writer->profile, row->process, link->place);

		pprof_add_frame(message, row->process, &location, link->outer == NO_ROW);
	}
	if (row->root)
		pprof_add_marker(message, row->root);
}

static struct pprof_message *compose(const struct writer *writer, const struct dict *rows)
{
	struct pprof_message *message = pprof_message_new(&writer->profile->window, writer->public);

	describe(writer, message);
	add_main_program(writer->profile, message);
	FOR_EACH(const struct row, row, rows)
		add_sample(writer, message, row);
	return message;
}

int pprof_pack_public(const struct profile *profile, struct buffer *into)
{
	struct writer writer = { .profile = profile, .public = true };
	CLEANUP(pprof_message_free) struct pprof_message *message = NULL;
	size_t limit;

	gather(&writer);
	if (writer.rows.count <= PUBLIC_SAMPLES)
		message = compose(&writer, &writer.rows);

	limit = min(writer.rows.count, PUBLIC_SAMPLES);
	while (limit && (!message || pprof_message_size(message) > PUBLIC_SIZE)) {
		AUTO_DICT struct dict rows = fold(&writer, limit);

		pprof_message_free(message);
		message = compose(&writer, &rows);
		limit = limit * 2 / 3;
	}
	writer_clear(&writer);
	return pprof_message_pack(message, into);
}

int export_pprof(const struct export_request *request)
{
	struct writer writer = { .profile = request->selection->sum };
	CLEANUP(pprof_message_free) struct pprof_message *message = NULL;
	AUTO_BUFFER struct buffer packed = { 0 };
	int r;

	/* `go build -pgo` refuses a profile without lines. */
	r = resolve_go_lines(request->selection->sum, request->symbols ?: "");
	if (r < 0)
		return r;

	gather(&writer);
	message = compose(&writer, &writer.rows);
	writer_clear(&writer);

	r = pprof_message_pack(message, &packed);
	if (r < 0)
		return r;
	fwrite(packed.data, 1, packed.size, request->out);
	return 0;
}
