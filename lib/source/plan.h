/* SPDX-License-Identifier: BSD-2-Clause */
/* How a source will be run: its BPF program, its perf events, and how its windows are described. */
#pragma once

#include "lib/aggregate/aggregator.h"
#include "lib/kernel/branch_hardware.h"
#include "lib/profile/window.h"
#include "lib/source/sampling.h"

struct planned_event {
	struct perf_event_attr attributes;
	bool taken_branches; /* the event's config is looked up for each PMU */
};

struct plan {
	struct program_settings bpf;
	struct planned_event event;
	struct planned_event counters[MAX_COUNTERS]; /* opened in the group of `event` */
	size_t counter_count;
	const struct branch_hardware *hardware;
	struct pmus pmus;

	bool per_task;      /* one inherited event for each thread, in place of one for each CPU */
	bool varies_period; /* the period varies, so that periodic work does not alias */
	bool probed;        /* the program runs at a probe, and the event never overflows */

	/*
	 * If not 0, the period suits a CPU on which the event occurs this often in a busy second,
	 * and each CPU gets one for its own rate.
	 */
	uint64_t assumed_rate;

	/* If not 0, the period is shorter by this factor, and is made up for by bursts. */
	uint64_t burst_factor;

	uint64_t full_rate; /* the original period or frequency; 0 until it is slowed */

	struct sampling_config sampling_config;
	char reason[REASON_SIZE];
	const char *warning;
};

/* Sets the event by name, and its rate and contexts from the settings. */
int plan_event(struct plan *plan, const struct sampling *sampling, const char *name);
int plan_encode(const struct plan *plan, const char *name, struct planned_event *event);

/* Gives a prime period for a CPU with so many events a busy second. It needs `assumed_rate`. */
uint64_t plan_period(const struct plan *plan, uint64_t rate);

/* Replaces the frequency by one period for all CPUs, which suits this many events a second. */
void plan_fix_period(struct plan *plan, uint64_t rate);

/*
 * Estimates the nanoseconds that the plan's events add to each context switch on the machine. It is
 * 0 where that is little, and for events on threads, whose switches the kernel does not sum up.
 */
uint64_t plan_switch_cost(const struct plan *plan);

/* Has a finished plan sample in bursts, if its events make context switches costly. */
void plan_bursts(struct plan *plan);

/* The events are to be on for one part in this many of the time. */
uint64_t plan_duty(const struct plan *plan);

/* The descriptor of an event, followed by those of its counters. */
struct event_group {
	int fds[1 + MAX_COUNTERS];
	size_t count;
};

#define AUTO_EVENT_GROUP __attribute__((cleanup(event_group_close)))

/* Opens the plan's events, disabled, with pid and cpu as for perf_event_open. */
int plan_open(const struct plan *plan, const struct pmu *pmu, int pid, int cpu,
	      struct event_group *group);
void event_group_close(struct event_group *group);

/* Tests whether the plan's events open, on this CPU. */
int plan_try(const struct plan *plan);

/*
 * Divides the planned rate by about this much, and gives the factor that it took. That is a whole
 * number, so that scaled counts are exact, and the rate stays at 1 Hz or more. With bursts it
 * lessens their share of the time, and otherwise it lengthens the period.
 */
uint64_t plan_slow(struct plan *plan, uint64_t wanted);

/* What the plan sets the branch hardware to; 0 if it uses none. Two settings cannot run at once. */
uint64_t plan_branch_setting(const struct plan *plan);

static inline bool plan_counts_cycles(const struct plan *plan)
{
	return plan->event.attributes.type == PERF_TYPE_HARDWARE &&
	       plan->event.attributes.config == PERF_COUNT_HW_CPU_CYCLES;
}

static inline bool plan_uses_timer(const struct plan *plan)
{
	const struct perf_event_attr *attributes = &plan->event.attributes;

	return attributes->type == PERF_TYPE_SOFTWARE &&
	       (attributes->config == PERF_COUNT_SW_CPU_CLOCK ||
		attributes->config == PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool plan_uses_pmu(const struct plan *plan)
{
	return plan->event.attributes.type != PERF_TYPE_SOFTWARE;
}
