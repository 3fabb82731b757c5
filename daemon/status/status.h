/* SPDX-License-Identifier: BSD-2-Clause */
/* One snapshot of the daemon's state, from which both Status and /metrics are written. */
#pragma once

#include "daemon/history/uploads.h"
#include "daemon/sampling/sampler.h"
#include "lib/base/json.h"

/* Counts that the HTTP and varlink servers keep up to date. */
struct service_counts {
	uint64_t http_connections;
	uint64_t socket_connections;
	uint64_t refused; /* connections or requests on the socket that met a limit */
	uint64_t stalled; /* connections dropped for not reading, or for a worker's failure */
	uint64_t failed_reloads;
};

/* What a snapshot is taken from. */
struct status_sources {
	const struct config *config;
	struct sampler *sampler;
	const struct history *history;
	const struct uploads *uploads;
	const char *listen; /* the address of the HTTP server, or NULL */
	uint64_t started_at;
	struct service_counts counts;
};

/* The pointers in a snapshot are valid until the loop's next turn. */
struct status {
	const struct config *config;
	const struct window *window;
	const struct totals *totals;
	const char *listen;
	double uptime;
	struct service_counts counts;

	/* Each flag says whether a group of the figures below is known. */
	bool live, chooses_source, looks_ahead, has_predictions, has_cycles;
	bool has_overhead, has_budget, has_fleet, has_switch_cost;

	/* The state of sampling. */
	struct collector_status collector;
	struct effort effort;
	unsigned int captures;
	bool paused;
	uint64_t samples_taken, slowdown;

	/* What the daemon costs. */
	double cpu_seconds, bpf_seconds, drain_seconds, switch_seconds;
	double overhead, budget; /* as shares of the machine */
	uint64_t resident_bytes;

	struct history_status history;
	uint64_t pruned_windows;
	bool history_failing;
	struct uploads_status uploads;
};

/* Takes a snapshot as of the last drain. */
struct status status_take(const struct status_sources *sources);

/* Returns the answer to Status, but for "exclusions". Some fields are only for the privileged. */
json *json_of_status(const struct status *status, bool privileged);
