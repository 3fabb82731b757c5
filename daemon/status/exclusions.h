/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The part of Status that tells what each excluded cgroup and unit matches now. A worker walks the
 * cgroups, of which there may be thousands, and the calls that arrive meanwhile share its answer.
 */
#pragma once

#include "daemon/config/config.h"
#include "lib/base/json.h"
#include "lib/worker/job.h"

/* Takes over the list, which has one object for each entry of exclude_cgroups and exclude_units. */
typedef void exclusions_callback(json *list, void *context);

struct exclusions_waiter {
	exclusions_callback *answer;
	void *context;
};

/* The owner fills in the first two fields, and zeroes the rest. */
struct exclusion_status {
	sd_event *loop;
	const struct exclusion_settings *excluded;
	struct job walk;
	struct exclusions_waiter *waiters;
	size_t waiter_count;
};

/* Calls `answer` after the walk, or at once if no walk can be started. */
void exclusion_status_ask(struct exclusion_status *status, exclusions_callback *answer,
			  void *context);

/* Makes sure that no answer comes for this context. It need not have asked. */
void exclusion_status_cancel(struct exclusion_status *status, const void *context);

void exclusion_status_clear(struct exclusion_status *status);
