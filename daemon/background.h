/* SPDX-License-Identifier: BSD-2-Clause */
/* A worker for a read that may be slow. The loop goes on, and hears of the result or of a timeout.
 */
#pragma once

#include "lib/worker/errand.h"
#include "lib/worker/loop.h"

/* The owner fills in the first five, and zeroes the rest. */
struct background {
	const char *what; /* for the message of a timeout: "reading the configuration" */
	uint64_t patience;
	errand_work *work;

	/* On the loop. The bytes are the worker's unless `result` is a failure, and last for the
	 * call. */
	void (*done)(int result, const struct buffer *bytes, void *context);
	void *context;

	struct errand errand;
	sd_event_source *input, *timer;
};

/* Takes the place of a run that is under way. After a failure, `done` is not called. */
int background_start(struct background *background, sd_event *loop);

/* Ends the run that is under way, if any, without a call of `done`. */
void background_cancel(struct background *background);

static inline bool background_is_running(const struct background *background)
{
	return background->errand.pid != 0;
}
