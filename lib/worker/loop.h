/* SPDX-License-Identifier: BSD-2-Clause */
/* The few things that every user of sd-event here needs. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base/base.h"

DEFINE_CLEANUP(sd_event *, sd_event_unref);
DEFINE_CLEANUP(sd_event_source *, sd_event_source_disable_unref);

/* A new loop. It also raises the limit on descriptors, as each CPU needs two. */
int loop_new(sd_event **loop);

/* Unlike sd_event_loop, it leaves the loop usable, which the last drain needs. */
int loop_run_until(sd_event *loop, const bool *over);

/* Blocks the signal, and calls the handler for it for as long as the loop lives. */
int loop_on_signal(sd_event *loop, int signal, sd_event_signal_handler_t handler, void *context);

/* A timer that is off until timer_set, and then fires once, that many nanoseconds later. */
int timer_add(sd_event *loop, sd_event_source **timer, sd_event_time_handler_t handler,
	      void *context);
void timer_set(sd_event_source *timer, uint64_t delay);
