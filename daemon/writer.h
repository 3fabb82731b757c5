/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that does all of the history's writing, so that a slow disk holds up nothing else. */
#pragma once

#include <sys/stat.h>

#include "lib/store/store.h"

/* It goes through these in order. */
struct writer_job {
	const char *directory;
	const struct stat *locked; /* the directory that the daemon has locked */
	bool repair;               /* the present file first */
	bool check;
	const struct profiles *windows;
	bool queueing; /* them for a fleet; if not, the queue is given up */
	bool tidy;     /* prune and merge */
	struct retention retention;
};

/* Sent whole: once when the windows are stored, and once at the end. */
struct writer_report {
	bool repaired;
	bool was_set_aside;
	struct damage damage; /* that was left out; not found if nothing could be salvaged */
	bool checked;
	bool written;
	bool finished;
	int error; /* -EBADMSG if the file needs repair; -ESTALE if the directory is gone */
	char message[1024];
	uint64_t size;
	struct upkeep upkeep;
	struct queue_length queue;
};

/* The worker's function, for a struct writer_job. */
int writer_run(void *job);

/* To free. Number 0 is the history, and 1 the file that was last set aside. */
char *history_path(const char *directory, int number);
