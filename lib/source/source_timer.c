/* SPDX-License-Identifier: BSD-2-Clause */
/* The sources that need no branch hardware: look-ahead, and stacks alone. */
#include "lib/kernel/event_names.h"
#include "lib/kernel/privileges.h"
#include "lib/kernel/user_reads.h"
#include "lib/source/source.h"

static int plan_start(const struct sampling *sampling, struct plan *plan)
{
	int r = plan_event(plan, sampling, *sampling->event ? sampling->event : TIMER_EVENT);

	if (r < 0)
		return r;

	/* A new period discards the count so far, so vary only a timer's, which loses little. */
	plan->varies_period = strcasecmp(plan->sampling_config.event, TIMER_EVENT) == 0;

	r = plan_try(plan);
	if (r < 0 && r != -EACCES && plan_uses_pmu(plan) && !plan->pmus.count)
		return fail(-ENODEV,
			    "the event %s needs the CPU's performance counters, which are not "
			    "available here; leave --event out to use a timer",
			    sampling->event);
	return r < 0 ? explain_perf_failure(r, plan->sampling_config.event) : 0;
}

static enum trace_measure measure_of(const struct plan *plan)
{
	const struct perf_event_attr *attributes = &plan->event.attributes;

	if (plan->event.taken_branches)
		return MEASURE_OF_TAKEN_BRANCHES;
	if (plan_uses_timer(plan) || plan_counts_cycles(plan))
		return MEASURE_OF_TIME;
	if (attributes->type != PERF_TYPE_HARDWARE)
		return MEASURE_OF_NOTHING;

	switch (attributes->config) {
	case PERF_COUNT_HW_REF_CPU_CYCLES:
	case PERF_COUNT_HW_BUS_CYCLES:
		return MEASURE_OF_TIME;
	case PERF_COUNT_HW_INSTRUCTIONS:
		return MEASURE_OF_INSTRUCTIONS;
	case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
		return MEASURE_OF_BRANCHES;
	default:
		return MEASURE_OF_NOTHING;
	}
}

int plan_lookahead(const struct sampling *sampling, struct plan *plan)
{
	int r;

	if (!plan->bpf.unwinds)
		return fail(-EOPNOTSUPP, "it interprets x86-64 code only");
	if (plan->bpf.reads_can_deadlock)
		return fail(-EOPNOTSUPP, USER_READS_UNSAFE);
	if (sampling->kernel && !sampling->user)
		return fail(-EOPNOTSUPP, "it sees only user space");

	plan->bpf.program = "sample_lookahead";
	plan->bpf.source.flags = SAMPLE_LOOKAHEAD;
	plan->bpf.source.depth = plan->sampling_config.depth =
		sampling->depth ?: LOOKAHEAD_DEFAULT_DEPTH;
	plan->sampling_config.looks_ahead = true;
	plan->bpf.source.trace_stride = sampling->trace_every ?: LOOKAHEAD_DEFAULT_STRIDE;
	if (sampling->continuous && !sampling->trace_every && !sampling->period)
		plan->bpf.source.settling_charge =
			SETTLING_CHARGE_PERIODS * SECOND / sampling->frequency;

	r = plan_start(sampling, plan);
	if (r < 0)
		return r;

	plan->bpf.source.trace_measure = measure_of(plan);
	if (plan_uses_pmu(plan))
		plan->warning =
			"on a hardware event, look-ahead runs in an NMI, and its cost can make the "
			"kernel lower kernel.perf_event_max_sample_rate for the whole machine";
	return 0;
}

int plan_stacks(const struct sampling *sampling, struct plan *plan)
{
	plan->bpf.program = "sample_stacks";
	return plan_start(sampling, plan);
}
