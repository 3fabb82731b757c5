/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Everything that produces profiles: the continuous collector or a replayed recording, the
 * captures, and the namer that they share.
 */
#pragma once

#include "daemon/sampling/captures.h"
#include "daemon/sampling/overhead.h"
#include "daemon/sampling/totals.h"

/* Other folders read the fields, and use the parts through the parts' own functions. */
struct sampler {
	sd_event *loop;
	const struct config *config;
	named_callback *named;
	void *context;

	struct collector *collector; /* the continuous collector; NULL under --replay */
	struct window window;        /* stands in for the collector's while there is none */
	uint64_t drained_at; /* the time of the last sampler_drain, on the monotonic clock */
	struct loader *loader;
	struct namer *namer;
	struct captures *captures;
	struct overhead overhead;
	struct totals totals;
};

/* Prepares a zeroed struct. `named` takes over each profile. `config` is read as it changes. */
int sampler_open(struct sampler *sampler, sd_event *loop, const struct config *config,
		 named_callback *named, void *context);
void sampler_close(struct sampler *sampler);

/* Starts the continuous collector, or replays the recording. */
int sampler_start(struct sampler *sampler);

/* Stops the continuous collector after a last drain. */
int sampler_stop(struct sampler *sampler);

/* For a reload: the settings with which the loader opens a collector, and its later use. */
struct collector_settings sampler_settings(struct sampler *sampler, const struct config *config);
void sampler_replace_collector(struct sampler *sampler, struct collector *collector);

/* Applies the parts of a new configuration that need no new collector. */
void sampler_reconfigure(struct sampler *sampler);

/* Drains every collector. Returns how many profiles still wait for their names. */
size_t sampler_drain(struct sampler *sampler);

/*
 * Drains for a reader, unless that was done a moment ago or has cost too much of late. The drain
 * is exempt from the budget, and so is naming and merging its counts.
 */
void sampler_refresh(struct sampler *sampler);

/* Describes the machine, and how samples are taken now. */
const struct window *sampler_window(const struct sampler *sampler);
