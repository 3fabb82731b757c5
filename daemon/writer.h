/* SPDX-License-Identifier: BSD-2-Clause */
/* The worker that does all of the history's writing, so that a slow disk holds up nothing else. */
#pragma once

#include "lib/store/store.h"

/* It goes through these in order. */
struct writer_job {
	const char *directory;
	bool set_aside; /* the present file first */
	bool check;
	const struct profiles *windows;
	bool queueing; /* them for a fleet; if not, the queue is given up */
	bool tidy;     /* prune and merge */
	struct retention retention;
	uint64_t now; /* for store_set_clock */
};

/* Sent whole: once when the windows are stored, and once at the end. */
struct writer_report {
	bool was_set_aside;
	bool checked;
	bool written;
	bool finished;
	int error; /* -EBADMSG if the file is of no use */
	char message[1024];
	uint64_t clock_lead; /* of the store's clock over the job's */
	uint64_t size;
	struct upkeep upkeep;
	struct queue_length queue;
};

/* The worker's function, for a struct writer_job. */
int writer_run(void *job);

/* To free. Number 0 is the history, and 1 the file that was last set aside. */
char *history_path(const char *directory, int number);
