/* SPDX-License-Identifier: BSD-2-Clause */
/* A live run: a source, its events and tables, and the drains, all on the caller's event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/collect/sampling.h"
#include "lib/profile/profile.h"

struct collector;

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
	uint64_t drain_interval;
	struct effort *effort; /* added to, so that it can outlast a collector */

	/* Takes over each drain's profile. Its kernel code is named; its files are not yet read. */
	void (*drained)(struct profile *profile, void *context);
	void *context;
};

struct collector_status {
	uint64_t last_drain_at; /* on the monotonic clock */
	unsigned int cpus;
	unsigned int tracked_processes;
	double fill;
};

/* Everything that can fail is done here. No sample is taken before collector_start. */
int collector_open(sd_event *loop, const struct collector_settings *settings,
		   struct collector **result);
void collector_free(struct collector *collector);
DEFINE_CLEANUP(struct collector *, collector_free);

/* Says which source it uses, and why no better one. */
void collector_log_source(const struct collector *collector);

void collector_start(struct collector *collector);

/* Counts that arrive during a drain land in the other table, so none is lost. */
int collector_drain(struct collector *collector);

/* Ends sampling, and drains for the last time. */
int collector_stop(struct collector *collector);

/* How its profiles are described. */
const struct window *collector_window(const struct collector *collector);
struct collector_status collector_status(const struct collector *collector);
