/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Turns the samplers on, either for good or in bursts. Time is cut into frames, and each has one
 * burst at a random place. BPF ends a burst by the clock, so it has its exact length however late
 * the loop comes to disable the events.
 */
#pragma once

#include <systemd/sd-event.h>

#include "lib/collect/samplers.h"

struct bursts {
	struct samplers *samplers;
	struct program_variables variables;
	sd_event_source *timer;

	uint64_t duty;   /* a frame is this many times as long as its burst; 1 for no bursts */
	uint64_t length; /* the length of a burst */
	uint64_t next_frame;
	uint64_t ends_at; /* when the last burst ends */
	uint64_t begun;   /* the length of the bursts that no window has been given yet */
	uint64_t missed;  /* likewise, the length of the frames that the loop was too late for */

	/* For bursts_take_switches. */
	uint64_t enabled_at; /* 0 while the events are off */
	uint64_t enabled_time;
	uint64_t switches, switches_read_at;
};

/* Prepares a zeroed struct, which must not be moved afterwards. */
int bursts_open(struct bursts *bursts, sd_event *loop, struct samplers *samplers,
		const struct programs *programs);
void bursts_close(struct bursts *bursts);

/* Samples for the share of the time that the plan has now. */
void bursts_start(struct bursts *bursts, const struct plan *plan);

/* Stops the bursts. It is left to the caller to close the events. */
void bursts_stop(struct bursts *bursts);

/*
 * A window that ends `now` may have caught a burst more or less than its share. This makes its
 * duration the time that its bursts stand for, so that rates are right.
 */
void bursts_lap(struct bursts *bursts, uint64_t now, struct window *window);

/* Estimates the machine's context switches while the events were on, since the last call. */
uint64_t bursts_take_switches(struct bursts *bursts);
