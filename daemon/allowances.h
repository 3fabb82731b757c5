/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the CPU time that goes into serving ordinary users and HTTP out of the overhead budget, so
 * that they cannot lower the rate. Each user has an allowance instead, and waits when it is spent.
 * HTTP paces itself.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/call.h"

#define MAX_DEBTORS 256

struct debtor {
	uint32_t uid;
	uint64_t clear_at; /* when the allowance will have paid for all so far */
};

struct allowances {
	const double *budget; /* as a share of the machine; 0 lets nobody wait */
	double cpus;
	uint64_t exempt_time; /* in all, in nanoseconds */
	struct debtor debtors[MAX_DEBTORS];

	/* A turn of the loop runs one handler. */
	sd_event_source *turn_end;
	uint64_t turn_began; /* on the thread's CPU clock */
	bool turn_is_exempt;
	uint32_t turn_payer; /* or OWNER_NONE */
};

/* CPU time so far, in nanoseconds. */
uint64_t thread_time(void);
uint64_t process_time(pid_t pid);

/* The budget is read as it changes. */
int allowances_open(struct allowances *allowances, sd_event *loop, const double *budget);
void allowances_close(struct allowances *allowances);

/* Says whom the loop's present turn is for. With NULL, it is for nobody who can be told apart. */
void allowances_bill_turn(struct allowances *allowances, const struct peer *peer);

/* Around a part of the turn that is the daemon's own work, and so stays in the budget. */
void allowances_stop_clock(struct allowances *allowances);
void allowances_start_clock(struct allowances *allowances);

/* For a worker's CPU time, as it is spent. Gives false if the peer may owe no more. */
bool allowances_bill(struct allowances *allowances, const struct peer *peer, uint64_t time);

/* For all of it once more when the worker is reaped, since only then does the budget see it. */
void allowances_exempt(struct allowances *allowances, const struct peer *peer, uint64_t time);

/* How long the peer has to wait. */
uint64_t allowances_delay(const struct allowances *allowances, const struct peer *peer);
