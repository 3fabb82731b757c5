/* SPDX-License-Identifier: BSD-2-Clause */
/* Measures what the daemon costs, and slows its continuous source to stay within the budget. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/collect/budget.h"

struct daemon;

struct overhead {
	sd_event_source *timer;
	struct budget budget;
	uint64_t reviewed_at;
	uint64_t spent; /* by then */
	bool measured;
	double share;   /* of the machine, between the last two reviews */
	bool exhausted; /* it is over, and the rate can go no lower */
};

/* After each start of a source and each reload, whose own cost is not held against the rate. */
int overhead_restart(struct daemon *daemon);

/* Whether work that is not needed may be done: half of this review's budget is still unspent. */
bool overhead_has_room(const struct daemon *daemon);

/* What the daemon and its workers have used. */
struct usage_figures {
	double cpu_seconds;
	uint64_t resident_bytes;
};

struct usage_figures daemon_usage(void);
