/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The user-space half of the unwinder: it answers BPF's requests for unwind tables, on the caller's
 * event loop. It can be opened only where HAS_UNWINDER is set.
 */
#pragma once

#include <systemd/sd-event.h>

#include "lib/kernel/programs.h"
#include "lib/process/tracker.h"
#include "lib/unwind/command_files.h"

struct unwinder;

/* The programs and the tracker must outlive the unwinder. */
int unwinder_open(sd_event *loop, const struct programs *programs, const struct tracker *tracker,
		  struct unwinder **result);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_free);

/* Call this at each drain, to count the requests that found no room. */
void unwinder_update(struct unwinder *unwinder);

/* Runs the loop until the tables are ready that a command will need from its start. */
void unwinder_prepare(struct unwinder *unwinder, struct command_files *files);
