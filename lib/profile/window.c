/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/window.h"

const char *const mode_names[MODE_COUNT + 1] = {
	[MODE_HISTORY] = "history",
	[MODE_CALL_STACK] = "callstack",
	[MODE_SNAPSHOT] = "snapshot",
};

const struct described loss_kinds[LOSS_COUNT] = {
	[LOSS_KERNEL_ESTIMATE] = { "kernel_samples_estimate",
				   "samples that the kernel dropped before BPF ran (an estimate)" },
	[LOSS_RECORDED] = { "recorder_lost",
			    "records that perf lost, or samples that record could not write" },
	[LOSS_MALFORMED] = { "malformed_records", "records of the recording that made no sense" },
	[LOSS_SIDE_BAND] = { "side_band_records", "lost notices of forks, execs and mappings" },
	[LOSS_THROTTLED] = { "throttles", "times that the kernel held sampling back" },
	[LOSS_UNFOLLOWED] = { "unfollowed_processes",
			      "children that were not sampled, as the process tree was full" },
	[LOSS_UNREAD_BINARIES] = { "unread_binaries",
				   "times that reading a binary's names crashed or stalled" },
	[LOSS_SIDELINED] = { "multiplexed_milliseconds",
			     "CPU milliseconds in which other events had the PMU" },
	[LOSS_GAP] = { "gap_milliseconds", "milliseconds in which sampling gave way to a capture, "
					   "a pause, a suspend or a stall" },
	[LOSS_PROBES_SKIPPED] = { "probes_skipped", "hits of the probe beyond the frequency" },
	[LOSS_PROBE_ENTRIES] = { "probe_entries",
				 "branches of the probe itself, which were trimmed" },
	[LOSS_EMPTY_SNAPSHOTS] = { "empty_snapshots", "snapshots that had no branch of the path" },
	[LOSS_RING_REGISTERS] = { "ring_registers",
				  "samples' PMU registers that found no process" },
	[LOSS_DAMAGED] = { "damaged_samples",
			   "samples in damaged rows of the file or the history" },
};

#define DESCRIBE(constant, name, description) { name, description },
const struct described trace_ends[TRACE_END_COUNT] = { LOOKAHEAD_STOPS(DESCRIBE)
							       TRACE_SKIPS(DESCRIBE) };

struct counter_names sampling_config_counters(const struct sampling_config *config)
{
	struct counter_names names = { 0 };

	for (const char *rest = config->counters;
	     names.count < MAX_COUNTERS && *rest && *rest != ',';) {
		size_t length = strcspn(rest, ",");

		memcpy(names.items[names.count++], rest, length);
		rest += length + (rest[length] == ',');
	}
	return names;
}

uint64_t trace_bucket_limit(int bucket)
{
	return min((1U << bucket) - 1, LOOKAHEAD_MAX_DEPTH);
}

void traces_add(struct traces *into, const struct traces *traces)
{
	for (size_t i = 0; i < TRACE_END_COUNT; i++)
		into->ends[i] += traces->ends[i];
	for (size_t i = 0; i < TRACE_LENGTH_BUCKETS; i++)
		into->lengths[i] += traces->lengths[i];
	into->branches += traces->branches;
}

struct traces traces_scaled(struct traces traces, uint64_t weight)
{
	for (size_t i = 0; i < TRACE_END_COUNT; i++)
		traces.ends[i] *= weight;
	for (size_t i = 0; i < TRACE_LENGTH_BUCKETS; i++)
		traces.lengths[i] *= weight;
	traces.branches *= weight;
	return traces;
}

#define KEEP_IF_SAME(into, other, field)                                                           \
	do {                                                                                       \
		if (memcmp(&(into)->field, &(other)->field, sizeof((into)->field)) != 0)           \
			memset(&(into)->field, 0, sizeof((into)->field));                          \
	} while (0)

/* Adds the source's name to the sum's, so that a sum names all its sources. */
static void merge_source(struct sampling_config *into, const struct sampling_config *config)
{
	AUTO_FREE char *both = xasprintf("%s+%s", into->source, config->source);

	if (!strstr(into->source, config->source))
		fill_text(into->source, sizeof(into->source), both);
}

static void merge_sampling_config(struct sampling_config *into,
				  const struct sampling_config *config)
{
	merge_source(into, config);
	if (*config->counters && !streq(into->counters, config->counters))
		fill_text(into->counters, sizeof(into->counters),
			  *into->counters ? MIXED_COUNTERS : config->counters);
	KEEP_IF_SAME(into, config, capture);
	KEEP_IF_SAME(into, config, event);
	KEEP_IF_SAME(into, config, filter);
	KEEP_IF_SAME(into, config, cpu_model);
	KEEP_IF_SAME(into, config, frequency);
	KEEP_IF_SAME(into, config, period);
	into->depth = max(into->depth, config->depth);
	into->callers = max(into->callers, config->callers);
	into->looks_ahead |= config->looks_ahead;
	into->burst_interval = max(into->burst_interval, config->burst_interval);
}

void window_merge(struct window *into, const struct window *window)
{
	/* The events of one recording ran side by side, so their durations do not add up. */
	bool concurrent = strcmp(into->boot_id, window->boot_id) == 0 &&
			  into->start == window->start && into->end == window->end &&
			  into->duration == window->duration;

	merge_sampling_config(&into->sampling_config, &window->sampling_config);
	KEEP_IF_SAME(into, window, host);
	KEEP_IF_SAME(into, window, boot_id);
	if (*window->reason)
		fill_text(into->reason, sizeof(into->reason), window->reason);

	if (window->start && (!into->start || window->start < into->start))
		into->start = window->start;
	into->end = max(into->end, window->end);
	into->duration += concurrent ? 0 : window->duration;

	into->scaled |= window->scaled;
	traces_add(&into->traces, &window->traces);
	counters_add(&into->unattributed, &window->unattributed);
	for (size_t i = 0; i < LOSS_COUNT; i++)
		into->losses[i] += window->losses[i];
}

void window_forget_counters(struct window *window)
{
	window->unattributed = (struct counters){ 0 };
	window->traces = (struct traces){ 0 };
	memset(window->losses, 0, sizeof(window->losses));
}

static uint64_t *named(void *value, const char *prefix, const char *own, char *name)
{
	snprintf(name, COUNTER_NAME_SIZE, "%s%s", prefix, own);
	return value;
}

uint64_t *window_counter(struct window *window, size_t index, char name[COUNTER_NAME_SIZE])
{
	if (index < COUNTER_COUNT)
		return named(&window->unattributed.count[index], "", counter_names[index], name);
	index -= COUNTER_COUNT;
	if (index < LOSS_COUNT)
		return named(&window->losses[index], "", loss_kinds[index].name, name);
	index -= LOSS_COUNT;
	if (index < TRACE_END_COUNT)
		return named(&window->traces.ends[index], "trace_end_", trace_ends[index].name,
			     name);
	index -= TRACE_END_COUNT;
	if (index < TRACE_LENGTH_BUCKETS)
		return named(&window->traces.lengths[index], "trace_length_bucket_",
			     (char[]){ (char)('0' + index), '\0' }, name);
	return index == TRACE_LENGTH_BUCKETS
		       ? named(&window->traces.branches, "", "trace_branches", name)
		       : NULL;
}
