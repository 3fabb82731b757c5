/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/json/objects.h"

#include "lib/analysis/names.h"
#include "lib/symbols/functions.h"

static void add_function(json *object, const char *key, const char *name, const char *linkage_name)
{
	json_set_text(object, key, name);
	if (!streq(name, linkage_name))
		json_set_text(object, "linkage_name", linkage_name);
}

static json *json_of_frame(const struct position_frame *frame)
{
	AUTO_FREE char *function = name_frame(frame);
	json *object = json_new();

	add_function(object, "function", function, frame->function);
	json_set_text(object, "file", frame->file);
	json_set_nonzero(object, "line", frame->line);
	json_set_nonzero(object, "column", frame->column);
	json_set_nonzero(object, "discriminator", frame->discriminator);
	return object;
}

static void add_folding(json *object, char *const *others)
{
	json *names = *others ? json_new_list() : NULL;

	json_set_flag(object, "folded", true);
	for (; *others; others++)
		json_append(names, json_take_text(demangle(*others)));
	if (names)
		json_set(object, "folded_with", names);
}

static void add_names(json *object, const struct location *location)
{
	const struct position *position = location_position(location);
	AUTO_FREE char *symbol = name_symbol(location);
	json *frames;

	if (symbol)
		add_function(object, "symbol", symbol, location->symbol->name);
	if (symbol && location->symbol->folded_with)
		add_folding(object, location->symbol->folded_with);
	if (!position)
		return;

	frames = json_set(object, "lines", json_new_list());
	for (size_t i = 0; i < position->count; i++)
		json_append(frames, json_of_frame(&position->frames[i]));
}

json *json_of_place(const struct location *location)
{
	json *object = json_new();

	if (!(location->place->flags & (PLACE_HIDDEN | PLACE_UNPLACED)))
		json_set_hex(object, "address", location->place->address);
	if (location->binary) {
		json_set_text(object, "file", location->binary->path);
		json_set_text(object, "build_id", location->binary->build_id);
		json_set_hex(object, "offset", location->offset);
	}
	add_names(object, location);
	json_set_text(object, "context", context_names[location->place->context]);
	return object;
}

void json_add_predictions(json *object, uint64_t mispredicted, uint64_t predicted)
{
	if (mispredicted || predicted) {
		json_set_number(object, "mispredicted", mispredicted);
		json_set_number(object, "predicted", predicted);
	}
}

json *json_of_totals(const struct counters *counters, const uint64_t losses[LOSS_COUNT])
{
	static const enum counter plain[] = { COUNT_CYCLES, COUNT_RANGES, COUNT_APPROXIMATE };
	json *object = json_new(), *dropped;
	AUTO_JSON json *lost_object = json_new();

	for (enum counter i = 0; i < DROP_FIRST; i++)
		json_set_number(object, counter_names[i], counters->count[i]);
	dropped = json_set(object, "dropped", json_new());
	for (enum counter i = DROP_FIRST; i <= DROP_LAST; i++)
		json_set_nonzero(dropped, counter_names[i], counters->count[i]);

	json_add_predictions(object, counters->count[COUNT_MISPREDICTED],
			     counters->count[COUNT_PREDICTED]);
	for (size_t i = 0; i < LENGTH(plain); i++)
		json_set_nonzero(object, counter_names[plain[i]], counters->count[plain[i]]);

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		if (counter_losses[i])
			json_set_nonzero(lost_object, counter_names[i], counters->count[i]);
	for (size_t i = 0; losses && i < LOSS_COUNT; i++)
		json_set_nonzero(lost_object, loss_kinds[i].name, losses[i]);
	if (json_object_object_length(lost_object))
		json_set(object, "lost", TAKE(lost_object));
	return object;
}

void json_add_edge_counts(json *object, const struct profile *profile, enum branch_type type,
			  const struct edge_counts *counts)
{
	json_set_text(object, "type", branch_type_names[type]);
	json_set_number(object, "count", counts->count);
	if (profile->weight_unit)
		json_set_number(object, "weight", counts->weight);
	json_add_predictions(object, counts->mispredicted, counts->predicted);
	json_set_nonzero(object, "in_transaction", counts->in_transaction);
	json_set_nonzero(object, "aborted", counts->aborted);
	json_set_nonzero(object, "cycles", counts->cycles);
	json_set_nonzero(object, "timed", counts->timed);
}

json *json_by_context(const uint64_t counts[CONTEXT_COUNT])
{
	json *object = json_new();

	for (size_t i = 0; i < CONTEXT_COUNT; i++)
		json_set_nonzero(object, context_names[i], counts[i]);
	return object;
}

void json_add_contexts(json *object, const struct context_counts *counts)
{
	json *contexts = json_set(object, "contexts", json_new());

	json_set(contexts, "samples", json_by_context(counts->samples));
	json_set(contexts, "branches", json_by_context(counts->branches));
}

void json_add_traces(json *object, const struct traces *traces)
{
	AUTO_JSON json *own = json_new();
	json *ends = json_set(own, "ends", json_new());
	json *lengths = json_set(own, "lengths", json_new_list());
	uint64_t count = 0;

	for (size_t i = 0; i < TRACE_END_COUNT; i++)
		json_set_nonzero(ends, trace_ends[i].name, traces->ends[i]);
	for (int i = 0; i < TRACE_LENGTH_BUCKETS; i++) {
		json *bar = traces->lengths[i] ? json_append(lengths, json_new()) : NULL;

		if (!bar)
			continue;
		json_set_number(bar, "min", (1U << i) / 2);
		json_set_number(bar, "max", trace_bucket_limit(i));
		json_set_number(bar, "count", traces->lengths[i]);
		count += traces->lengths[i];
	}
	json_set_number(own, "count", count);
	json_set_number(own, "branches", traces->branches);
	if (json_object_object_length(ends))
		json_set(object, "traces", TAKE(own));
}

static void add_seconds(json *object, const char *key, uint64_t nanoseconds)
{
	if (nanoseconds)
		json_set_real(object, key, (double)nanoseconds / SECOND);
}

void json_add_sampling_config(json *object, const struct window *window)
{
	const struct sampling_config *config = &window->sampling_config;

	json_set_text(object, "source", config->source);
	json_set_text(object, "reason", window->reason);
	json_set_flag(object, "predicted", config->looks_ahead);
	json_set_text(object, "mode", mode_names[config->mode]);
	json_set_text(object, "event", config->event);
	json_set_text(object, "filter", config->filter);
	json_set_text(object, "counters",
		      sampling_config_counters(config).count ? config->counters : NULL);
	json_set_nonzero(object, "capture", config->capture);
	json_set_nonzero(object, "frequency", config->frequency);
	json_set_nonzero(object, "period", config->period);
	json_set_nonzero(object, "slowdown", config->slowdown);
	add_seconds(object, "burst_interval", config->burst_interval);
	json_set_nonzero(object, "depth", config->depth);
	json_set_number(object, "callers", config->callers);
	json_set_text(object, "cpu_model", config->cpu_model);
	json_set_text(object, "host", window->host);
}

static json *json_of_window(const struct profile *profile)
{
	struct counters totals = profile_totals(profile);
	json *object = json_new();

	json_add_sampling_config(object, &profile->window);
	json_set_nonzero(object, "mean_period", counters_mean_period(&totals));
	json_set_flag(object, "approximate", totals.count[COUNT_APPROXIMATE]);
	add_seconds(object, "start", profile->window.start);
	add_seconds(object, "end", profile->window.end);
	add_seconds(object, "duration", profile->window.duration);
	json_set(object, "totals", json_of_totals(&totals, profile->window.losses));
	return object;
}

json *json_of_selection(const struct selection *selection)
{
	const struct window *window = &selection->sum->window;
	struct counters totals = profile_totals(selection->sum);
	json *object = json_new(), *windows;
	struct context_counts contexts = { 0 };

	FOR_EACH(const struct process, process, &selection->sum->processes)
		process_count_contexts(process, &contexts);

	json_set_number(object, "version", JSON_VERSION);
	json_set_text(object, "source", window->sampling_config.source);
	json_set_flag(object, "predicted", window->sampling_config.looks_ahead);
	json_set_flag(object, "approximate", totals.count[COUNT_APPROXIMATE]);
	json_set_flag(object, "scaled", window->scaled);
	json_set_text(object, "mode", mode_names[window->sampling_config.mode]);
	json_set_nonzero(object, "samples_of_other_modes", selection->left_out);
	json_set(object, "totals", json_of_totals(&totals, window->losses));
	json_add_contexts(object, &contexts);
	json_add_traces(object, &window->traces);

	windows = json_set(object, "windows", json_new_list());
	for (size_t i = 0; i < selection->parts.count; i++)
		json_append(windows, json_of_window(selection->parts.items[i]));
	return object;
}

static void add_threads(json *object, const struct listed_process *listed)
{
	json *list = NULL;

	for (size_t i = 0; i < listed->thread_count; i++) {
		const struct process *thread = listed->threads[i];
		const __u64 *count = thread->counters.count;
		json *item;

		if (!thread->labels[LABEL_THREAD])
			continue;
		list = list ?: json_set(object, "threads", json_new_list());
		item = json_append(list, json_new());
		json_set_text(item, "thread", thread->labels[LABEL_THREAD]);
		json_set_number(item, "samples", count[COUNT_SAMPLES]);
		if (listed->counters.count[COUNT_ENTRIES])
			json_set_number(item, "branches", count[COUNT_BRANCHES]);
		json_add_predictions(item, count[COUNT_MISPREDICTED], count[COUNT_PREDICTED]);
	}
}

json *json_of_process(const struct listed_process *listed)
{
	const struct process *process = listed->threads[0];
	bool is_sum = process_is_sum(process);
	json *object = json_new();

	if (!is_sum)
		json_set(object, "pid", json_object_new_int(process->key.pid));
	for (size_t i = 0; i < LABEL_THREAD; i++)
		json_set_text(object, label_names[i], process->labels[i]);
	if (process->uid != OWNER_UNKNOWN)
		json_set_number(object, "uid", process->uid);
	json_set_text(object, "host", process->key.host);
	json_set_text(object, "boot_id", process->key.boot_id);
	if (!is_sum) {
		add_seconds(object, "start_time", process->key.start_time);
		json_set_number(object, "exec_generation", process->key.exec_id);
	}
	json_set(object, "totals", json_of_totals(&listed->counters, NULL));
	add_threads(object, listed);
	return object;
}
