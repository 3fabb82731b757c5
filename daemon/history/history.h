/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the daemon has counted: recent windows in memory, and the others on disk. Only workers touch
 * the disk, one writer at a time.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/config/config.h"
#include "lib/store/timeline.h"

struct history;

struct history_status {
	uint64_t size; /* bytes on disk */
	uint64_t failed_writes;
	struct upkeep upkeep;
	struct queue_length queue;
	uint64_t discarded_samples; /* samples that could be neither written nor kept */
	uint64_t files_set_aside;
	uint64_t repairs;
	uint64_t damaged_samples; /* samples that the repairs could not save */
	const char *repaired;     /* what the last repair found, or NULL */
	const char *set_aside;    /* why a file was last set aside and where it is, or NULL */
	const char *error;        /* the last write's error; NULL if it went well */
};

/* Drains before a window is closed. Returns how many drained profiles are still being named. */
typedef size_t history_gatherer(void *context);

/*
 * Makes the state directory if need be, and locks it. The settings are read as they change. The CPU
 * time for checking, upgrading, merging and pruning is added to `*upkeep_time`.
 */
int history_open(sd_event *loop, const struct history_settings *settings, history_gatherer *gather,
		 void *context, uint64_t *upkeep_time, struct history **result);
void history_free(struct history *history);
DEFINE_CLEANUP(struct history *, history_free);

/* Takes over a named profile: a live one, or a recording's. */
void history_add(struct history *history, struct profile *profile, bool live);

/* Closes the open window, and has it written. If that fails, it is tried again. */
void history_flush(struct history *history);

/* Waits for the writer without running the loop, for no longer than `patience`. */
void history_settle(struct history *history, uint64_t patience);

/* Writes all that is left, and waits for that as history_settle does. */
int history_finish(struct history *history, uint64_t patience);

/* A worker connects, gives up its privileges, and then reads or copies. */
int history_connect(const struct history *history, struct store **store);
int history_read(const struct history *history, struct store *store, const struct filter *filter,
		 struct profiles *into);
int history_copy(const struct history *history, struct store *store, const struct filter *filter,
		 bool summed, struct store *into);
int history_read_timeline(const struct history *history, struct store *store,
			  const struct filter *filter, struct timeline *timeline);

/* Takes the uploader's count of the queue, if it is newer than the writer's. */
void history_note_queue(struct history *history, const struct queue_length *queue);

/* Has the next writer check the file. It also works from a forked worker. */
void history_suspect_damage(const struct history *history);

struct history_status history_status(const struct history *history);
