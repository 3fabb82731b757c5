/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What all sources on perf events do with an interrupt. */
#pragma once

#include <linux/bpf_perf_event.h>

#include "aggregate.h"
#include "cgroup.h"
#include "files.h"
#include "task.h"

extern const volatile struct source_settings source;

#define SCRATCH_MAP(name)                                                                          \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);                                           \
		__uint(max_entries, 1);                                                            \
		__type(key, __u32);                                                                \
		__type(value, struct scratch);                                                     \
	} name SEC(".maps")

/* Fills in all of a sample but its entries. */
int capture_sample(struct bpf_perf_event_data *context, struct sample *sample);

/* The scratch space with a sample that lacks only its entries, or NULL if it is not wanted. */
static __always_inline struct scratch *capture(struct bpf_perf_event_data *context, void *map)
{
	struct source_stats *stats = own_stats();
	const __u32 zero = 0;
	struct scratch *scratch;

	if (!stats)
		return NULL;
	stats->runs++;
	if (!task_in_scope())
		return NULL;

	scratch = bpf_map_lookup_elem(map, &zero);
	if (!scratch)
		return NULL;

	capture_sample(context, &scratch->sample);
	scratch->sample.register_mask = 0;
	return scratch;
}

/* The kernel lets no two perf programs overlap on a CPU. Gives 0: write nothing to a ring. */
static __always_inline int submit(struct scratch *scratch)
{
	struct source_stats *stats = own_stats();

	scratch->sample.flags |= source.flags;
	files_note_sample(&scratch->sample);
	aggregate_begin(&scratch->sample, &scratch->tally, bpf_get_smp_processor_id());
	cgroup_record_path(&scratch->sample, &scratch->tally);
	aggregate_sample(&scratch->sample, &scratch->tally);
	if (stats)
		stats->time += bpf_ktime_get_ns() - scratch->sample.time;
	return 0;
}
