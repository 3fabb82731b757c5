/* SPDX-License-Identifier: BSD-2-Clause */
/* What the daemon has counted: the open window in memory, and the closed ones on disk. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/config.h"
#include "lib/store/store.h"

struct history;

struct history_status {
	uint64_t size; /* on disk */
	uint64_t failed_writes;
	uint64_t pruned_windows;
	uint64_t discarded_samples; /* that could not be written, nor kept any longer */
	const char *error;          /* of the last write; NULL if it went well */
};

/* Makes the state directory if need be, and locks it. The settings are read as they change. */
int history_open(sd_event *loop, const struct history_settings *settings, struct history **result);
void history_free(struct history *history);
DEFINE_CLEANUP(struct history *, history_free);

/* Takes over a named profile. */
void history_add(struct history *history, struct profile *profile);

/* Closes the open window, and writes it. If that fails, it stays open for the next try. */
int history_flush(struct history *history);

/* For a worker, in two steps so that it can give up its privileges between them. */
int history_connect(const struct history *history, struct store **store);
int history_read(const struct history *history, struct store *store, const struct filter *filter,
		 struct profiles *into);

struct history_status history_status(const struct history *history);
