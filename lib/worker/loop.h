/* SPDX-License-Identifier: BSD-2-Clause */
/* Small wrappers of sd-event that give their failures a message. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base/base.h"

DEFINE_CLEANUP(sd_event *, sd_event_unref);
DEFINE_CLEANUP(sd_event_source *, sd_event_source_disable_unref);

/* Makes a loop. It also raises the limit on descriptors, as sampling needs two for each CPU. */
int loop_new(sd_event **loop);

/* Runs until `*over` is set. Unlike sd_event_loop, it leaves the loop usable for a last drain. */
int loop_run_until(sd_event *loop, const bool *over);

/* Blocks the signal, and calls the handler for it for as long as the loop lives. */
int loop_on_signal(sd_event *loop, int signal, sd_event_signal_handler_t handler, void *context);

/* Calls the handler whenever the descriptor is readable. */
int loop_on_input(sd_event *loop, sd_event_source **source, int fd, sd_event_io_handler_t handler,
		  void *context);

/* A timer is off until timer_set, and then fires once, `delay` nanoseconds later. */
int timer_add(sd_event *loop, sd_event_source **timer, sd_event_time_handler_t handler,
	      void *context);
void timer_set(sd_event_source *timer, uint64_t delay);
