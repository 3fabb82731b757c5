/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/plan.h"

#include <sched.h>

#include "lib/kernel/event_names.h"
#include "lib/process/ring.h"

#define MAX_PERIOD_SLOWDOWN 64

/* A frequency is a whole number, so after dividing it may be off by one part in this many. */
#define FREQUENCY_TOLERANCE 40

int plan_encode(const struct plan *plan, const char *name, struct planned_event *event)
{
	if (plan->pmus.count > 1 && !event_is_portable(name))
		return fail(-EINVAL,
			    "on a hybrid CPU, '%s' would mean another event on each kind of core; "
			    "give a generic or a raw event",
			    name);

	event->taken_branches = strcasecmp(name, TAKEN_BRANCHES_EVENT) == 0;
	for (size_t i = 0; event->taken_branches && i < plan->pmus.count; i++)
		if (!branch_hardware_taken_branches(plan->hardware, &plan->pmus.items[i]))
			return fail(-EINVAL,
				    "the event for taken branches is not known for the PMU %s; "
				    "give its name or raw number, or use 'branches'",
				    plan->pmus.items[i].name);
	return event_encode(name, &event->attributes);
}

int plan_event(struct plan *plan, const struct sampling *sampling, const char *name)
{
	struct perf_event_attr *attributes = &plan->event.attributes;
	int r;

	r = plan_encode(plan, name, &plan->event);
	if (r < 0)
		return r;

	fill_text(plan->sampling_config.event, sizeof(plan->sampling_config.event), name);
	plan->sampling_config.period = sampling->period;
	plan->sampling_config.frequency = sampling->period ? 0 : sampling->frequency;
	if (sampling->period) {
		attributes->sample_period = sampling->period;
	} else if (strcasecmp(name, TIMER_EVENT) == 0) {
		attributes->sample_period = SECOND / sampling->frequency;
	} else {
		attributes->freq = 1;
		attributes->sample_freq = sampling->frequency;
	}

	attributes->exclude_kernel = attributes->exclude_hv = sampling->user && !sampling->kernel;
	attributes->exclude_user = sampling->kernel && !sampling->user;
	attributes->exclude_callchain_kernel = attributes->exclude_kernel;
	plan->bpf.source.kernel_only = attributes->exclude_user;
	plan->bpf.source.user_only = attributes->exclude_kernel;

	/* BPF cannot tell a guest's samples. One wake-up a sample rules out large PEBS. */
	attributes->exclude_guest = plan_uses_pmu(plan);
	attributes->wakeup_events = 1;
	plan->bpf.source.in_nmi = plan_uses_pmu(plan);
	return 0;
}

static int open_event(const struct plan *plan, const struct planned_event *event,
		      const struct pmu *pmu, int pid, int cpu, int leader)
{
	struct perf_event_attr attributes = event->attributes;

	if (event->taken_branches)
		attributes.config = branch_hardware_taken_branches(plan->hardware, pmu);
	attributes.disabled = event == &plan->event;
	attributes.inherit = plan->per_task && pid > 0;
	attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	ring_prepare_attributes(&attributes);
	pmus_direct(&plan->pmus, pmu, &attributes);
	return perf_open(&attributes, pid, cpu, leader);
}

int plan_open(const struct plan *plan, const struct pmu *pmu, int pid, int cpu,
	      struct event_group *result)
{
	AUTO_EVENT_GROUP struct event_group group = { 0 };

	while (group.count < 1 + plan->counter_count) {
		const struct planned_event *event =
			group.count ? &plan->counters[group.count - 1] : &plan->event;
		int fd = open_event(plan, event, pmu, pid, cpu, group.count ? group.fds[0] : -1);

		if (fd < 0)
			return fd;
		group.fds[group.count++] = fd;
	}

	*result = group;
	group.count = 0;
	return 0;
}

void event_group_close(struct event_group *group)
{
	while (group->count)
		close_descriptor(&group->fds[--group->count]);
}

int plan_try(const struct plan *plan)
{
	AUTO_EVENT_GROUP struct event_group group = { 0 };
	int cpu = sched_getcpu();

	return plan_open(plan, pmus_of_cpu(&plan->pmus, cpu), plan->per_task ? 0 : -1, cpu, &group);
}

static uint64_t divided(uint64_t frequency, uint64_t factor)
{
	return factor > 1 ? (frequency + factor / 2) / factor : frequency;
}

static bool divides_well(uint64_t frequency, uint64_t factor)
{
	return llabs((int64_t)(divided(frequency, factor) * factor - frequency)) <=
	       (int64_t)(frequency / FREQUENCY_TOLERANCE);
}

uint64_t plan_slow(struct plan *plan, uint64_t wanted)
{
	struct perf_event_attr *attributes = &plan->event.attributes;
	uint64_t factor =
		max(min(wanted, plan->sampling_config.frequency ?: MAX_PERIOD_SLOWDOWN), 1);
	bool slower = factor > sampling_config_weight(&plan->sampling_config);

	if (plan->probed)
		return 1;

	plan->full_rate = plan->full_rate ?: attributes->sample_period;
	if (attributes->freq) {
		while (!divides_well(plan->full_rate, factor))
			factor = slower ? factor + 1 : factor - 1;
		attributes->sample_freq = divided(plan->full_rate, factor);
	} else {
		factor = min(factor, INT64_MAX / 2 / plan->full_rate);
		attributes->sample_period = plan->full_rate * factor;
	}
	plan->sampling_config.slowdown = factor > 1 ? factor : 0;
	return factor;
}

uint64_t plan_branch_setting(const struct plan *plan)
{
	return plan->event.attributes.branch_sample_type;
}
