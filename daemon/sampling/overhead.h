/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Measures what the daemon costs, and slows the continuous collector to stay within the budget.
 * CPU time that serves a reader or an upload is exempt, so that neither can lower the rate.
 */
#pragma once

#include "daemon/config/config.h"
#include "daemon/sampling/budget.h"
#include "lib/collect/collector.h"

struct overhead {
	const struct config *config;
	struct collector *collector; /* the continuous collector */
	struct effort effort;        /* the cost of all collectors, those of captures included */

	sd_event_source *timer;
	struct budget budget;
	uint64_t reviewed_at;
	uint64_t spent; /* the CPU time that counted against the budget, up to the last review */
	uint64_t fixed; /* the effort's fixed_switch_time at that review */
	bool measured;
	double share;   /* the share of the machine used between the last two reviews */
	bool exhausted; /* the cost is over the budget, and the rate can go no lower */

	/* A turn is one iteration of the event loop, which runs one handler. */
	uint64_t turn_began;    /* on the thread's CPU clock */
	uint64_t *turn_account; /* the counter that gets the turn's time, if that is exempt */

	/* A refresh is a drain for a reader. */
	size_t refreshing; /* how many profiles must be named before the last refresh is done */
	uint64_t refresh_billed;  /* the part of refresh_cpu_time already charged to readers */
	uint64_t refresh_paid_at; /* when the readers' share of a CPU will have paid for that */
};

/* CPU time exempt from the budget: for refreshes, and all other. A job's `cpu_time` may be one. */
extern uint64_t refresh_cpu_time, exempt_cpu_time;

/* Prepares a zeroed struct. The configuration is read as it changes. */
int overhead_open(struct overhead *overhead, sd_event *loop, const struct config *config);
void overhead_close(struct overhead *overhead);

/* Call this after each start of a collector and each reload, whose own cost is then forgotten. */
void overhead_restart(struct overhead *overhead, struct collector *collector);

/* Whether readers can afford another refresh. If so, the loop's present turn counts as one. */
bool overhead_grant_refresh(struct overhead *overhead);

/* Exempts the loop's present turn. Every handler that serves a reader calls this. */
void overhead_exempt_turn(struct overhead *overhead);

/* Exempts only the part of a turn since `began`, which is a result of thread_cpu_time(). */
void overhead_exempt_since(struct overhead *overhead, uint64_t began);
uint64_t thread_cpu_time(void);
