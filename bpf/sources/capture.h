/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What all sources on perf events do with an interrupt. */
#pragma once

#include <linux/bpf_perf_event.h>

#include "bpf/aggregate/aggregate.h"
#include "bpf/aggregate/cgroup_paths.h"
#include "bpf/aggregate/file_samples.h"
#include "bpf/scope/task.h"

extern const volatile struct source_settings source;
extern __u64 burst_duty, burst_ends_at;

/* Fills in everything in a sample except its entries. */
int capture_sample(struct bpf_perf_event_data *context, struct sample *sample);

/* Returns the scratch space with a sample that lacks only its entries; NULL if out of scope. */
INLINE struct scratch *capture(struct bpf_perf_event_data *context, void *map)
{
	struct source_stats *stats = own_stats();
	const __u32 zero = 0;
	struct scratch *scratch;

	if (!stats)
		return NULL;
	stats->runs++;
	if (burst_duty > 1 && bpf_ktime_get_ns() >= burst_ends_at)
		return NULL;
	if (!task_in_scope())
		return NULL;

	scratch = bpf_map_lookup_elem(map, &zero);
	if (!scratch)
		return NULL;

	capture_sample(context, &scratch->sample);
	scratch->sample.register_mask = 0;
	return scratch;
}

/*
 * Counts a sample, with the CPU as its shard: the kernel lets no two perf programs overlap there.
 * Returns 0, which tells the kernel to write nothing to a perf ring.
 */
INLINE int submit(struct scratch *scratch)
{
	struct source_stats *stats = own_stats();

	scratch->sample.flags |= source.flags;
	files_note_sample(&scratch->sample);
	aggregate_begin(&scratch->sample, &scratch->state, bpf_get_smp_processor_id());
	cgroup_record_path(&scratch->sample, &scratch->state);
	aggregate_sample(&scratch->sample, &scratch->state, scratch->sample.weight);
	if (stats)
		stats->time += bpf_ktime_get_ns() - scratch->sample.time;
	return 0;
}
