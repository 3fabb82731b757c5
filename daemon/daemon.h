/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon: one struct owns everything, and one event loop runs it. */
#pragma once

#include "daemon/allowances.h"
#include "daemon/background.h"
#include "daemon/exclusion_status.h"
#include "daemon/history.h"
#include "daemon/listeners.h"
#include "daemon/loader.h"
#include "daemon/overhead.h"
#include "daemon/totals.h"
#include "daemon/uploads.h"
#include "lib/collect/collector.h"
#include "lib/naming/namer.h"

struct daemon {
	int argc;
	char **argv;
	struct config config;
	sd_event *loop;
	bool stopping;
	char boot_id[BOOT_ID_SIZE];
	uint64_t started_at;

	struct loader *loader;
	struct background reading; /* of the next settings */
	struct load reload;        /* of a collector for the next settings */
	struct config next_config;
	uint64_t failed_reloads;

	struct collector *collector; /* NULL under --replay */
	struct window window;        /* how the counts are being taken */
	struct effort effort;
	struct overhead overhead;
	struct allowances allowances;
	struct captures *captures;
	uint64_t refreshed_at;
	struct namer *namer;
	struct totals totals;
	struct history *history;
	struct uploads *uploads;

	struct listeners listeners;
	struct server *server;
	struct exclusion_status exclusion_status;
	struct http *http;
	struct pprof_route *pprof;
};

/* Runs until SIGTERM or SIGINT, and gives the exit status. */
int daemon_run(int argc, char **argv);

/* Drains now, unless that was done a moment ago, so that an answer is up to date. */
void daemon_refresh(struct daemon *daemon);

/* The same, but for an ordinary user only while the overhead budget has room to spare. */
void daemon_refresh_for(struct daemon *daemon, const struct peer *peer);
