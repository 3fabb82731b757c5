/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/counter_deltas.h"

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/kernel/privileges.h"

/* Returns how far the total has passed what was reported. The total may also fall a little. */
static uint64_t take_growth(uint64_t *reported, uint64_t total)
{
	uint64_t growth = total - min(total, *reported);

	*reported += growth;
	return growth;
}

static void add_stats(struct source_stats *reported, const struct source_stats *stats,
		      struct window *window)
{
	struct traces *traces = &window->traces;

	window->losses[LOSS_THROTTLED] += stats->throttles - reported->throttles;
	window->losses[LOSS_UNFOLLOWED] += stats->tree_full - reported->tree_full;
	window->losses[LOSS_PROBES_SKIPPED] += stats->probes_skipped - reported->probes_skipped;
	window->losses[LOSS_PROBE_ENTRIES] += stats->probe_entries - reported->probe_entries;
	window->losses[LOSS_EMPTY_SNAPSHOTS] += stats->empty_snapshots - reported->empty_snapshots;
	for (size_t i = 0; i < TRACE_END_COUNT; i++)
		traces->ends[i] += stats->traces.ends[i] - reported->traces.ends[i];
	for (size_t i = 0; i < TRACE_LENGTH_BUCKETS; i++)
		traces->lengths[i] += stats->traces.lengths[i] - reported->traces.lengths[i];
	traces->branches += stats->traces.branches - reported->traces.branches;
	*reported = *stats;
}

static void watch_max_rate(struct counter_deltas *deltas)
{
	long max_rate = read_integer(MAX_RATE_PATH, 0);

	if (max_rate < deltas->max_rate)
		log_warning("kernel.perf_event_max_sample_rate has fallen from %ld to %ld, as it "
			    "does when samples take too long; it does not rise by itself",
			    deltas->max_rate, max_rate);
	deltas->max_rate = max_rate;
}

/*
 * The samples that the events' counts imply, less those that reached BPF, are those that the
 * kernel dropped. The counts are read first, so that a sample in between is not taken for one.
 */
void counter_deltas_add(struct counter_deltas *deltas, struct samplers *samplers,
			struct aggregator *aggregator, struct window *window)
{
	struct samplers_reading reading = samplers_read(samplers);
	struct source_stats stats = aggregator_stats(aggregator);
	uint64_t explained = stats.runs + reading.open;

	window->losses[LOSS_KERNEL_ESTIMATE] +=
		take_growth(&deltas->dropped, reading.samples - min(reading.samples, explained));
	window->losses[LOSS_SIDELINED] +=
		take_growth(&deltas->sidelined_milliseconds, reading.sidelined / MILLISECOND);
	deltas->samplers = reading.open;

	add_stats(&deltas->stats, &stats, window);
	watch_max_rate(deltas);
}
