/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/scanner.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/limit.h"
#include "lib/collect/procfs.h"

#define MAX_STALLED 16
#define PATIENCE (250 * MILLISECOND)

/* One stalled file system can hold many processes, and their waits would add up. */
#define PATIENCE_AFTER_A_STALL (25 * MILLISECOND)

/* A thread's work. A worker process could be killed, but its fork costs more than most reads. */
struct scan {
	int32_t pid;
	pthread_t thread;
	_Atomic pid_t thread_id;
	int result;
	struct space *space;
	char *exe;
};

/* Such a thread outlasts any tracker. */
static struct scan *stalled[MAX_STALLED];
static size_t stalled_count;

static void *run(void *context)
{
	struct scan *scan = context;

	scan->thread_id = gettid();
	scan->result = procfs_read_space(scan->pid, &scan->space, &scan->exe);
	return NULL;
}

static void scan_free(struct scan *scan)
{
	space_release(scan->space);
	free(scan->exe);
	free(scan);
}

/* What they have read by now may be of any age. */
static void discard_finished(void)
{
	for (size_t i = stalled_count; i-- > 0;) {
		if (pthread_tryjoin_np(stalled[i]->thread, NULL) != 0)
			continue;
		scan_free(stalled[i]);
		stalled[i] = stalled[--stalled_count];
	}
}

static bool may_scan(int32_t pid)
{
	for (size_t i = 0; i < stalled_count; i++)
		if (stalled[i]->pid == pid)
			return false;
	return stalled_count < MAX_STALLED;
}

static bool start(struct scan *scan)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&scan->thread, NULL, run, scan);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error == 0;
}

static uint64_t time_used(const struct scan *scan)
{
	struct timespec used = { 0 };
	clockid_t clock;

	if (pthread_getcpuclockid(scan->thread, &clock) == 0)
		clock_gettime(clock, &used);
	return used.tv_sec * SECOND + used.tv_nsec;
}

static bool ends_within(const struct scan *scan, uint64_t time)
{
	uint64_t end = monotonic_now() + time;
	struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };

	return pthread_clockjoin_np(scan->thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}

/* A thread that works, or that a busy machine keeps from the CPU, has not stalled. */
static bool finishes(const struct scan *scan)
{
	uint64_t used = 0;

	while (!ends_within(scan, stalled_count ? PATIENCE_AFTER_A_STALL : PATIENCE)) {
		uint64_t before = used;

		used = time_used(scan);
		if (used == before && scan->thread_id && !procfs_is_runnable(scan->thread_id))
			return ends_within(scan, 0);
	}
	return true;
}

int scanner_read_space(int32_t pid, struct space **space, char **exe)
{
	struct scan *scan;
	int r;

	discard_finished();
	if (!may_scan(pid)) {
		limit_reached(LIMIT_STALLED_SCANS);
		return -EAGAIN;
	}

	scan = NEW(struct scan);
	scan->pid = pid;
	if (!start(scan)) {
		run(scan);
	} else if (!finishes(scan)) {
		stalled[stalled_count++] = scan;
		limit_reached(LIMIT_STALLED_SCANS);
		return -EAGAIN;
	}

	r = scan->result;
	*space = TAKE(scan->space);
	*exe = TAKE(scan->exe);
	scan_free(scan);
	return r;
}
