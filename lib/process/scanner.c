/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/scanner.h"

#include "lib/base/limit.h"
#include "lib/process/procfs.h"

#define MAX_STALLED 16
#define PATIENCE (250 * MILLISECOND)

/* After one scan stalls, others wait only this long: one file system can stall many processes. */
#define PATIENCE_AFTER_A_STALL (25 * MILLISECOND)

/* One scan, done by a thread. A worker could be killed, but its fork costs more than most scans. */
struct scan {
	int32_t pid;
	pthread_t thread;
	_Atomic pid_t thread_id;
	sem_t done; /* used in place of a timed join, which ThreadSanitizer does not know */
	int result;
	struct space *space;
	char *exe;
};

/*
 * Stalled threads cannot be killed and may outlive their tracker, so their list is global. It has a
 * lock because the loop and the thread that loads a collector both scan.
 */
static pthread_mutex_t stalled_lock = PTHREAD_MUTEX_INITIALIZER;
static struct scan **stalled;
static size_t stalled_count;

static void *run(void *context)
{
	struct scan *scan = context;

	scan->thread_id = gettid();
	scan->result = procfs_read_space(scan->pid, &scan->space, &scan->exe);
	sem_post(&scan->done);
	return NULL;
}

static void scan_free(struct scan *scan)
{
	space_release(scan->space);
	free(scan->exe);
	sem_destroy(&scan->done);
	free(scan);
}

/*
 * Frees the stalled scans that have ended, as their results are stale. The caller holds the lock.
 */
static void discard_finished(void)
{
	for (size_t i = stalled_count; i-- > 0;) {
		if (pthread_tryjoin_np(stalled[i]->thread, NULL) != 0)
			continue;
		scan_free(stalled[i]);
		stalled[i] = stalled[--stalled_count];
	}
}

/* Returns how long to wait for a scan of this process, or 0 if none may start. */
static uint64_t patience_for(int32_t pid)
{
	uint64_t patience;

	pthread_mutex_lock(&stalled_lock);
	discard_finished();
	patience = stalled_count ? PATIENCE_AFTER_A_STALL : PATIENCE;
	if (stalled_count >= MAX_STALLED)
		patience = 0;
	for (size_t i = 0; i < stalled_count; i++)
		if (stalled[i]->pid == pid)
			patience = 0;
	pthread_mutex_unlock(&stalled_lock);
	return patience;
}

/* Lists a stalled scan. Scans hold no lock, so two may both have found the last place free. */
static void add_stalled(struct scan *scan)
{
	pthread_mutex_lock(&stalled_lock);
	*APPEND(stalled, stalled_count) = scan;
	pthread_mutex_unlock(&stalled_lock);
}

static uint64_t time_used(const struct scan *scan)
{
	clockid_t clock;

	return pthread_getcpuclockid(scan->thread, &clock) == 0 ? clock_now(clock) : 0;
}

static bool ends_within(struct scan *scan, uint64_t time)
{
	if (!semaphore_wait(&scan->done, time))
		return false;
	pthread_join(scan->thread, NULL);
	return true;
}

/* Waits for the scan. A thread that is running, or is waiting for a CPU, has not stalled. */
static bool finishes(struct scan *scan, uint64_t patience)
{
	uint64_t used = 0;

	while (!ends_within(scan, patience)) {
		uint64_t before = used;

		used = time_used(scan);
		if (used == before && scan->thread_id && !procfs_is_runnable(scan->thread_id))
			return ends_within(scan, 0);
	}
	return true;
}

int scanner_read_space(int32_t pid, struct space **space, char **exe)
{
	uint64_t patience = patience_for(pid);
	struct scan *scan;
	int r;

	if (!patience) {
		limit_reached(LIMIT_STALLED_SCANS);
		return -EAGAIN;
	}

	scan = NEW(struct scan);
	scan->pid = pid;
	sem_init(&scan->done, 0, 0);
	if (thread_start(&scan->thread, run, scan) < 0) {
		run(scan);
	} else if (!finishes(scan, patience)) {
		add_stalled(scan);
		limit_reached(LIMIT_STALLED_SCANS);
		return -EAGAIN;
	}

	r = scan->result;
	*space = TAKE(scan->space);
	*exe = TAKE(scan->exe);
	scan_free(scan);
	return r;
}
