/* SPDX-License-Identifier: BSD-2-Clause */
/* The snapshot source: an event that keeps the hardware recording, and a probe that reads it. */
#include "lib/kernel/filters.h"
#include "lib/kernel/kernel_features.h"
#include "lib/source/probe.h"
#include "lib/source/self_test.h"
#include "lib/source/source.h"

/* A period that never ends: this many cycles take decades. */
#define ENDLESS_PERIOD (1ULL << 62)

/*
 * The event is a sampling one that never overflows. A counting event gets no LBR from Intel's
 * driver in Linux 6.8 to 6.11, and AMD's refuses it before 6.10. It is pinned, so that it does not
 * take turns with other events. Callers need the branches' types.
 */
static const struct perf_event_attr recording_event = {
	.type = PERF_TYPE_HARDWARE,
	.config = PERF_COUNT_HW_CPU_CYCLES,
	.sample_period = ENDLESS_PERIOD,
	.sample_type = PERF_SAMPLE_BRANCH_STACK,
	.branch_sample_type =
		PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_TYPE_SAVE | PERF_SAMPLE_BRANCH_USER,
	.pinned = 1,
};

int plan_snapshots(const struct sampling *sampling, struct plan *plan)
{
	int r;

	plan->event.attributes = recording_event;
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
	r = self_test(sampling, plan);
	if (r < 0)
		return r;

	/*
	 * A uprobe's trap takes more kernel branches than the hardware holds. Other probes need
	 * them, and get them even on a CPU that cannot freeze its record at an interrupt, since a
	 * snapshot stops the recording itself. The self-test uses interrupts, and so comes first.
	 */
	if (!startswith(sampling->at, "uprobe:"))
		plan->event.attributes.branch_sample_type |= PERF_SAMPLE_BRANCH_KERNEL;

	plan->probed = true;
	plan->bpf.source.flags = filter_sample_flags(&plan->event.attributes) | SAMPLE_NO_SKID;
	plan->bpf.source.depth = min(sampling->depth ?: PROBE_MAX_ENTRIES,
				     pmus_depth(&plan->pmus) ?: PROBE_MAX_ENTRIES);
	plan->sampling_config.depth = plan->bpf.source.depth;
	plan->sampling_config.mode = MODE_SNAPSHOT;
	return probe_plan(sampling, plan);
}
