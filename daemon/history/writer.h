/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that does all of the history's writing, so that a slow disk holds up nothing else. */
#pragma once

#include <sys/stat.h>

#include "lib/store/store.h"

/* What one writer does, in the order of the fields. */
struct writer_task {
	const char *directory;
	const struct stat *locked; /* the directory that the daemon has locked */
	bool repair;               /* salvage the history before anything else */
	bool check;
	const struct profiles *windows;
	bool queueing; /* queue the windows for a fleet; if false, the queue is abandoned */
	bool tidy;     /* prune and merge */
	struct retention retention;
};

/* The writer reports twice: when the windows are stored, and at its end. */
struct writer_report {
	bool repaired;
	bool was_set_aside;
	struct damage damage; /* what the repair dropped; not `found` if it saved nothing */
	bool checked;
	bool written;
	bool finished;
	int error; /* -EBADMSG if the file needs repair; -ESTALE if the directory is gone */
	char message[1024];
	uint64_t size;
	struct upkeep upkeep;
	uint64_t upkeep_time; /* CPU time for everything but writing the new windows */
	struct queue_length queue;
};

/* The worker's function, for a struct writer_task. */
int writer_run(void *task);

/* Returns a path to free. Number 0 is the history, and 1 the file that was last set aside. */
char *history_path(const char *directory, int number);
