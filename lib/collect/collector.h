/* SPDX-License-Identifier: BSD-2-Clause */
/* A live run: a source, its events and tables, and the drains, all on the caller's event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/aggregate/device_guard.h"
#include "lib/profile/profile.h"
#include "lib/source/plan.h"

struct collector;
struct symbol_tables;

/* What collecting has cost so far. Times are in nanoseconds. */
struct effort {
	uint64_t drains;
	uint64_t early_drains;
	uint64_t drain_time;
	uint64_t bpf_time;
};

struct collector_settings {
	struct sampling sampling;
	struct target target;
	const char *command; /* that the target is about to run, or NULL */
	uint64_t drain_interval;
	uint64_t capture;                    /* for its recipe */
	struct effort *effort;               /* added to, so that it can outlast a collector */
	struct symbol_tables *symbol_tables; /* those of the namer that the profiles go to */

	/* Takes over each drain's profile. Its kernel code is named; its files are not yet read. */
	void (*drained)(struct profile *profile, void *context);
	void *context;
};

struct collector_status {
	unsigned int cpus;
	long max_rate; /* kernel.perf_event_max_sample_rate */
	bool suspended;
	unsigned int tracked_processes;
	uint64_t table_memory;
	double fill;
};

/* Everything that can fail is done here. No sample is taken before collector_start. */
int collector_open(sd_event *loop, const struct collector_settings *settings,
		   struct collector **result);

/* The same in two halves. The first is slow, as it loads BPF, and may run in another thread. */
int collector_load(const struct collector_settings *settings, struct collector **result);
int collector_join(struct collector *collector, sd_event *loop);

void collector_free(struct collector *collector);
DEFINE_CLEANUP(struct collector *, collector_free);

/* Says which source it uses, and why no better one. */
void collector_log_source(const struct collector *collector);

void collector_start(struct collector *collector);

/* Counts that arrive during a drain land in the other table, so none is lost. */
int collector_drain(struct collector *collector);

/* Gives the PMU up, and takes it again. The time between is counted as a gap. */
void collector_suspend(struct collector *collector, bool suspend);

/* As plan_slow, from a new window on. */
void collector_slow(struct collector *collector, uint64_t factor);

/* Ends sampling, and drains for the last time. Free it before the loop runs again. */
int collector_stop(struct collector *collector);

/* How its profiles are described. */
const struct window *collector_window(const struct collector *collector);
const struct plan *collector_plan(const struct collector *collector);

/* As guard_excluded. */
size_t collector_excluded(struct collector *collector, const struct guard_notice **processes);

struct collector_status collector_status(const struct collector *collector);
