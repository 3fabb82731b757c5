/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that sends the history's queue to the fleet, and marks what has arrived. */
#pragma once

#include "daemon/history.h"

struct uploader_job {
	const struct history *history;
	const struct fleet_settings *settings;
};

/* Sent whole: after each batch, and once at the end. Its counts are those since the last. */
struct uploader_report {
	uint64_t windows;
	uint64_t bytes;
	struct queue_length queue;
	bool finished;
	bool unfinished; /* it ran out of time, and not out of windows */
	char error[1024];
};

/* The worker's function, for a struct uploader_job. */
int uploader_run(void *job);
