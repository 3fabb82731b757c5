/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/allowances.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/limit.h"
#include "lib/worker/loop.h"

/* The allowance of this long can be spent at once. */
#define SAVING_TIME (5 * MINUTE)

/* No debt grows further: by then, the user's queries are ended and other requests crawl. */
#define LONGEST_DELAY MINUTE

static uint64_t time_on(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

uint64_t thread_time(void)
{
	return time_on(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t process_time(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) == 0 ? time_on(clock) : 0;
}

/* A user who has no row takes that of the one who owes least. */
static struct debtor *debtor_for(struct allowances *allowances, uint32_t uid, uint64_t now)
{
	struct debtor *lightest = allowances->debtors;

	for (size_t i = 0; i < MAX_DEBTORS; i++) {
		struct debtor *debtor = &allowances->debtors[i];

		if (debtor->uid == uid)
			return debtor;
		if (debtor->clear_at < lightest->clear_at)
			lightest = debtor;
	}
	limit_reached_times(LIMIT_ALLOWANCE_USERS, lightest->clear_at > now);
	*lightest = (struct debtor){ uid };
	return lightest;
}

/* Gives false if the debt has reached its limit. */
static bool charge(struct allowances *allowances, uint32_t uid, uint64_t time)
{
	double rate = *allowances->budget * allowances->cpus, owed;
	uint64_t now = monotonic_now();
	struct debtor *debtor;

	if (uid == OWNER_NONE || rate <= 0)
		return true;

	debtor = debtor_for(allowances, uid, now);
	owed = (double)(max(debtor->clear_at, now) - now) + (double)time / rate;
	debtor->clear_at = now + (uint64_t)fmin(owed, SAVING_TIME + LONGEST_DELAY);
	return owed < SAVING_TIME + LONGEST_DELAY;
}

/* Timing whole turns takes in the loop's own work, which for a small request is much of it. */
static int on_turn_end(sd_event_source *source, void *context)
{
	struct allowances *allowances = context;
	uint64_t now = thread_time();

	(void)source;
	if (allowances->turn_is_exempt) {
		allowances->exempt_time += now - allowances->turn_began;
		charge(allowances, allowances->turn_payer, now - allowances->turn_began);
	}
	allowances->turn_began = now;
	allowances->turn_is_exempt = false;
	return 0;
}

int allowances_open(struct allowances *allowances, sd_event *loop, const double *budget)
{
	int r;

	allowances->budget = budget;
	allowances->cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);

	/* The timer never fires. It is there to be prepared before each wait. */
	r = timer_add(loop, &allowances->turn_end, NULL, allowances);
	return r < 0 ? r : sd_event_source_set_prepare(allowances->turn_end, on_turn_end);
}

void allowances_close(struct allowances *allowances)
{
	allowances->turn_end = sd_event_source_disable_unref(allowances->turn_end);
}

void allowances_bill_turn(struct allowances *allowances, const struct peer *peer)
{
	allowances->turn_is_exempt = !peer || !peer->privileged;
	allowances->turn_payer = peer ? peer->owner.uid : OWNER_NONE;
}

void allowances_stop_clock(struct allowances *allowances)
{
	allowances->turn_began -= thread_time();
}

void allowances_start_clock(struct allowances *allowances)
{
	allowances->turn_began += thread_time();
}

bool allowances_bill(struct allowances *allowances, const struct peer *peer, uint64_t time)
{
	return peer->privileged || charge(allowances, peer->owner.uid, time);
}

void allowances_exempt(struct allowances *allowances, const struct peer *peer, uint64_t time)
{
	if (!peer->privileged)
		allowances->exempt_time += time;
}

uint64_t allowances_delay(const struct allowances *allowances, const struct peer *peer)
{
	uint64_t covered = monotonic_now() + SAVING_TIME;

	for (size_t i = 0; i < MAX_DEBTORS && !peer->privileged && *allowances->budget > 0; i++)
		if (allowances->debtors[i].uid == peer->owner.uid)
			return max(allowances->debtors[i].clear_at, covered) - covered;
	return 0;
}
