/* SPDX-License-Identifier: BSD-2-Clause */
/* The snapshot source: an event that keeps the hardware recording, and a probe that reads it. */
#include "lib/kernel/kernel_features.h"
#include "lib/source/probe.h"
#include "lib/source/source.h"

int plan_snapshots(const struct sampling *sampling, struct plan *plan)
{
	int r;

	/*
	 * The event is unfiltered and pinned: a filter or multiplexing would leave stale entries.
	 */
	plan->event.attributes = (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER |
				      PERF_SAMPLE_BRANCH_KERNEL,
		.pinned = 1,
	};
	fill_text(plan->sampling_config.event, sizeof(plan->sampling_config.event), "cycles");

	if (plan->pmus.count && !plan->hardware->snapshot_function)
		return fail(-EOPNOTSUPP, "it needs Intel's LBR or AMD's LbrExtV2, and this is %s",
			    plan->hardware->name);
	r = plan_try(plan);
	if (r < 0)
		return explain_branch_failure(r, plan);
	if (!plan->hardware->snapshot_function ||
	    !kernel_has_function(plan->hardware->snapshot_function))
		return fail(-EOPNOTSUPP, "with %s it needs Linux 6.10 or later",
			    plan->hardware->name);

	plan->probed = true;
	plan->bpf.unwinds = false;
	plan->bpf.source.depth = min(sampling->depth ?: SAMPLE_MAX_ENTRIES,
				     pmus_depth(&plan->pmus) ?: SAMPLE_MAX_ENTRIES);
	plan->sampling_config.depth = plan->bpf.source.depth;
	plan->sampling_config.mode = MODE_SNAPSHOT;

	/*
	 * Callers would be wrong here: a tracepoint's stack has the probe's own frames, and a
	 * return probe's record has its trampoline.
	 */
	if (startswith(sampling->at, "tracepoint:") || sampling->returns.relations)
		plan->bpf.callers = plan->sampling_config.callers = 0;
	return probe_plan(sampling, plan);
}
