/* SPDX-License-Identifier: BSD-2-Clause */
/* A live run: a source, its events and tables, and the drains, all on the caller's event loop. */
#pragma once

#include <systemd/sd-event.h>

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
	uint64_t switch_time;       /* an estimate of what the events added to context switches */
	uint64_t fixed_switch_time; /* the part of switch_time that no slowdown can lessen */
};

struct collector_settings {
	struct sampling sampling;
	struct target target;
	const char *command; /* the command about to run, or NULL; for collector_open only */
	uint64_t drain_interval;
	uint64_t capture;      /* the capture's number, for the windows' sampling_config */
	size_t pool_names;     /* see labels_put_process */
	struct effort *effort; /* the collector adds its cost here; it may outlive the collector */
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

/*
 * These are the two halves of collector_open. The first is slow, as it loads BPF, and may run in
 * another thread.
 */
int collector_load(const struct collector_settings *settings, struct collector **result);
int collector_join(struct collector *collector, sd_event *loop);

void collector_free(struct collector *collector);
DEFINE_CLEANUP(struct collector *, collector_free);

/* Logs which source the collector uses, and why it uses no better one. */
void collector_log_source(const struct collector *collector);

void collector_start(struct collector *collector);

/* Counts that arrive during a drain land in the other table, so none is lost. */
int collector_drain(struct collector *collector);

/* Stops sampling and frees the PMU, or resumes. The time between is counted as a gap. */
void collector_suspend(struct collector *collector, bool suspend);

/* Lowers the rate as plan_slow does, from a new window on. */
void collector_slow(struct collector *collector, uint64_t factor);

/* Ends sampling, and drains for the last time. Free the collector before the loop runs again. */
int collector_stop(struct collector *collector);

/* Returns the window that each of the collector's profiles begins as a copy of. */
const struct window *collector_window(const struct collector *collector);
const struct plan *collector_plan(const struct collector *collector);

struct collector_status collector_status(const struct collector *collector);
