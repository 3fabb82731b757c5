/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/plan.h"

#include <sched.h>

#include "lib/base/files.h"
#include "lib/kernel/cpus.h"
#include "lib/kernel/event_names.h"
#include "lib/kernel/privileges.h"
#include "lib/process/ring.h"

#define MAX_PERIOD_SLOWDOWN 64
#define SMALLEST_DERIVED_PERIOD 1009

/* A frequency is a whole number, so after dividing it may be off by one part in this many. */
#define FREQUENCY_TOLERANCE 40

/* A burst's rate is at most this many times the frequency, and at most this many Hz. */
#define MAX_BURST_FACTOR 20
#define MAX_BURST_RATE 1000

/* The mean time between bursts: under half a second, and out of step with whole seconds. */
#define BURST_INTERVAL (487 * MILLISECOND)

/* The events are on for a moment longer than the burst, so a shorter one would save little. */
#define SHORTEST_BURST (10 * MILLISECOND)

/* The usual nanoseconds to write an MSR, and the writes that pause the PMU for one switch. */
#define MSR_WRITE_TIME 50
#define WRITES_TO_PAUSE 8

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

/* Returns the next prime. A prime period does not fall into step with a loop's trip count. */
static uint64_t prime_from(uint64_t number)
{
	number = max(number, SMALLEST_DERIVED_PERIOD);
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
		if (number % divisor == 0) {
			number++;
			divisor = 1;
		}
	}
	return number;
}

uint64_t plan_period(const struct plan *plan, uint64_t rate)
{
	return prime_from((unsigned __int128)plan->event.attributes.sample_period * rate /
			  plan->assumed_rate);
}

void plan_fix_period(struct plan *plan, uint64_t rate)
{
	plan->assumed_rate = plan->event.attributes.freq = 0;
	plan->event.attributes.sample_period = prime_from(rate / plan->sampling_config.frequency);
	plan->sampling_config.period = plan->event.attributes.sample_period;
	plan->sampling_config.frequency = 0;
}

/*
 * The kernel's frequency mode samples a nearly idle CPU as often as a busy one, and one such event
 * restarts the tick on every nohz_full CPU. But it soon finds the period for an event of unknown
 * rate, which suits a short run, and it can change the period of an inherited event.
 */
static bool suits_frequency_mode(const struct plan *plan, const struct sampling *sampling)
{
	return !plan_counts_cycles(plan) && !cpus_go_tickless() &&
	       (!sampling->continuous || plan->per_task || !plan_uses_pmu(plan));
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
	} else if (plan_uses_timer(plan)) {
		attributes->sample_period = SECOND / sampling->frequency;
	} else if (suits_frequency_mode(plan, sampling)) {
		attributes->freq = 1;
		attributes->sample_freq = sampling->frequency;
	} else {
		plan->assumed_rate = cpu_rated_clock(0);
		attributes->sample_period = prime_from(plan->assumed_rate / sampling->frequency);
	}

	attributes->exclude_kernel = attributes->exclude_hv = sampling->user && !sampling->kernel;
	attributes->exclude_user = sampling->kernel && !sampling->user;
	attributes->exclude_callchain_kernel = attributes->exclude_kernel;
	plan->bpf.source.kernel_only = attributes->exclude_user;
	plan->bpf.source.user_only = attributes->exclude_kernel;

	/* BPF cannot tell a guest's samples. */
	attributes->exclude_guest = plan_uses_pmu(plan);
	plan->bpf.source.in_nmi = plan_uses_pmu(plan);
	plan->bpf.in_interrupt = plan_uses_pmu(plan) || plan_uses_timer(plan);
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

/* Wiping an entry takes two MSR writes, or three in the LBRs that have more than 16 entries. */
uint64_t plan_switch_cost(const struct plan *plan)
{
	uint64_t depth = pmus_depth(&plan->pmus);

	if (!plan_branch_setting(plan) || !plan->hardware->wipes_each_entry || plan->per_task)
		return 0;
	return (depth * (depth > 16 ? 3 : 2) + WRITES_TO_PAUSE) * MSR_WRITE_TIME;
}

uint64_t plan_duty(const struct plan *plan)
{
	return max(plan->burst_factor * sampling_config_weight(&plan->sampling_config), 1);
}

static void space_bursts(struct plan *plan)
{
	uint64_t duty = plan_duty(plan);

	plan->sampling_config.burst_interval =
		duty > 1 ? max(BURST_INTERVAL, duty * SHORTEST_BURST) : 0;
}

/*
 * Call stacks and snapshots need the hardware to record all the time. So does a filter: the kernel
 * does not wipe the record when it enables an event again, and rare branches would be slow to
 * replace those of the process that the last burst saw. A period that the user gave stays as it is.
 */
void plan_bursts(struct plan *plan)
{
	uint64_t rate = min(MAX_BURST_RATE, read_integer(MAX_RATE_PATH, MAX_FREQUENCY) / 2);

	if (!plan_switch_cost(plan) || plan->probed || !plan->assumed_rate ||
	    !(plan_branch_setting(plan) & PERF_SAMPLE_BRANCH_ANY))
		return;

	plan->burst_factor = max(min(rate / plan->sampling_config.frequency, MAX_BURST_FACTOR), 1);
	plan->event.attributes.sample_period /= plan->burst_factor;
	space_bursts(plan);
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
	} else if (!plan->burst_factor) {
		factor = min(factor, INT64_MAX / 2 / plan->full_rate);
		attributes->sample_period = plan->full_rate * factor;
	}
	plan->sampling_config.slowdown = factor > 1 ? factor : 0;
	space_bursts(plan);
	return factor;
}

uint64_t plan_branch_setting(const struct plan *plan)
{
	return plan->event.attributes.branch_sample_type;
}
