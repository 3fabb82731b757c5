/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/status/status.h"

#include <unistd.h>

#include "lib/base/files.h"
#include "lib/worker/worker.h"

static uint64_t resident_bytes(void)
{
	AUTO_FREE char *sizes = read_text("/proc/self/statm");
	const char *resident = sizes ? strchr(sizes, ' ') : NULL;

	return resident ? strtoull(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

struct status status_take(const struct status_sources *sources)
{
	const struct config *config = sources->config;
	struct sampler *sampler = sources->sampler;
	const struct window *window = sampler_window(sampler);
	const struct overhead *overhead = &sampler->overhead;
	const struct counters *counters = &sampler->totals.all.counters;
	struct history_status history = history_status(sources->history);
	struct status status = {
		.config = config,
		.window = window,
		.totals = &sampler->totals,
		.listen = sources->listen,
		.uptime = (double)(monotonic_now() - sources->started_at) / SECOND,
		.counts = sources->counts,

		.looks_ahead = window->sampling_config.looks_ahead,
		.has_predictions =
			counters->count[COUNT_MISPREDICTED] || counters->count[COUNT_PREDICTED],
		.has_cycles = sampler->totals.all.block_cycles,
		.has_overhead = overhead->measured,
		.has_switch_cost = overhead->effort.switch_time,
		.has_fleet = config_has_fleet(config),

		.effort = overhead->effort,
		.captures = captures_count(sampler->captures),
		.paused = captures_paused(sampler->captures),
		.samples_taken = sampler->totals.samples_taken,
		.slowdown = sampling_config_weight(&window->sampling_config),

		.cpu_seconds = (double)cpu_time_with_workers() / SECOND,
		.bpf_seconds = (double)overhead->effort.bpf_time / SECOND,
		.drain_seconds = (double)overhead->effort.drain_time / SECOND,
		.switch_seconds = (double)overhead->effort.switch_time / SECOND,
		.overhead = overhead->share,
		.budget = config->overhead_budget,
		.resident_bytes = resident_bytes(),

		.history = history,
		.pruned_windows = history.upkeep.expired + history.upkeep.evicted,
		.history_failing = history.error,
		.uploads = uploads_status(sources->uploads),
	};

	totals_expire(&sampler->totals);
	if (sampler->collector) {
		status.live = true;
		status.chooses_source = sampling_source(&config->sampling) == SOURCE_AUTO;
		status.has_budget = config->overhead_budget > 0;
		status.collector = collector_status(sampler->collector);
	}
	return status;
}
