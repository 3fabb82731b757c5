/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's settings: the defaults, then the configuration file, then the command line. */
#pragma once

#include <sys/types.h>

#include "lib/fleet/address.h"
#include "lib/source/sampling.h"
#include "lib/store/store.h"

#define NO_GROUP ((gid_t)-1)

enum breakdown {
	BREAKDOWN_NONE,
	BREAKDOWN_UNIT,
	BREAKDOWN_COMM,
	BREAKDOWN_COUNT,
};

extern const char *const breakdown_names[BREAKDOWN_COUNT + 1];

struct history_settings {
	char state_dir[OPTION_TEXT_SIZE];
	uint64_t flush_interval;
	struct retention retention;
	bool queueing; /* whether windows are queued for upload to a fleet */
};

struct metrics_settings {
	int breakdown;
	uint64_t max_series;
	uint64_t series_expiry;
};

struct fleet_settings {
	struct fleet_address address;
	struct fleet_list labels;
	uint64_t upload_interval; /* 0: the flush interval */
	uint64_t stop_deadline;
};

/* Plain data, so that a reload can compare old and new. */
struct config {
	char file[OPTION_TEXT_SIZE]; /* the file that was read, if any */
	char replay[OPTION_TEXT_SIZE];
	struct sampling sampling;
	struct target target;
	uint64_t drain_interval;
	double overhead_budget; /* a share of the machine; 0 for none */
	uint64_t query_memory;
	char socket[OPTION_TEXT_SIZE];
	char listen[OPTION_TEXT_SIZE];
	bool pprof;
	char group[OPTION_TEXT_SIZE];
	gid_t group_id; /* NO_GROUP if there is none of that name */
	struct history_settings history;
	struct metrics_settings metrics;
	struct fleet_settings fleet;
};

/*
 * Exits if the command line is wrong, and fails if the file is. The call can block on a file system
 * or a directory service, so a running daemon makes it in a worker.
 */
int config_load(int argc, char **argv, struct config *config);

/* Each flush drains too, so the time between drains is the shorter of the two intervals. */
static inline uint64_t config_drain_interval(const struct config *config)
{
	return min(config->drain_interval, config->history.flush_interval);
}

static inline bool config_has_fleet(const struct config *config)
{
	return *config->fleet.address.url.base;
}
