/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides when the history's queue is sent to the fleet, and runs brprofd-upload to send it. */
#pragma once

#include "daemon/history/history.h"

struct uploads;

struct uploads_status {
	uint64_t windows;
	uint64_t bytes;
	uint64_t failures;
	const char *error; /* the last round's error; NULL if it went well */
};

/* The configuration is read as it changes. The uploaders' CPU time is added to `*cpu_time`. */
int uploads_new(sd_event *loop, const struct config *config, struct history *history,
		uint64_t *cpu_time, struct uploads **result);
void uploads_free(struct uploads *uploads);
DEFINE_CLEANUP(struct uploads *, uploads_free);

/* For new settings: ends any round, forgets the back-off, and begins a round soon. */
void uploads_restart(struct uploads *uploads);

/* Ends any round, and begins no other. */
void uploads_stop(struct uploads *uploads);

/* Runs a last round without the loop, for no longer than stop_deadline. */
void uploads_finish(struct uploads *uploads);

struct uploads_status uploads_status(const struct uploads *uploads);
