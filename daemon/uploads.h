/* SPDX-License-Identifier: BSD-2-Clause */
/* When the history's queue is sent to the fleet. A worker does it, and the loop only keeps time. */
#pragma once

#include "daemon/history.h"

struct uploads;

struct uploads_status {
	uint64_t windows;
	uint64_t bytes;
	uint64_t failures;
	uint64_t cpu_time; /* of the workers that have ended */
	const char *error; /* of the last round; NULL if it went well */
};

/* The configuration is read as it changes. */
int uploads_new(sd_event *loop, const struct config *config, struct history *history,
		struct uploads **result);
void uploads_free(struct uploads *uploads);
DEFINE_CLEANUP(struct uploads *, uploads_free);

/* For new settings: ends any round, forgets the back-off, and begins a round soon. */
void uploads_restart(struct uploads *uploads);

/* Ends any round, and begins no other. */
void uploads_stop(struct uploads *uploads);

/* One more round, without the loop, and for no longer than the settings allow. */
void uploads_finish(struct uploads *uploads);

struct uploads_status uploads_status(const struct uploads *uploads);
