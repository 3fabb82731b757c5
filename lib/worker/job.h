/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A job supervises one worker at a time: it starts the worker, reads its output, enforces a
 * timeout, and kills and reaps it. It never waits for a killed worker, which may be stuck in a file
 * system.
 */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base/bytes.h"
#include "lib/worker/worker.h"

/* The owner fills in the first part and zeroes the rest. A running job must not be moved. */
struct job {
	const char *what; /* the subject of error messages, such as "the uploader" */
	sd_event *loop;   /* NULL if the owner calls job_wait or job_read instead */
	uint64_t timeout; /* in nanoseconds; 0 for none */
	void *context;    /* for the three callbacks */

	/*
	 * Called once for each worker that was started and not cancelled. The job has stopped, so
	 * the callback may start it again or free it. `output` is what `receive` has not taken, and
	 * is freed after the call. `result` is -ETIMEDOUT if the timeout passed.
	 */
	void (*done)(void *context, int result, struct buffer *output);

	/*
	 * Optional: takes whole messages from the output as it arrives. Returns 0 to wait for more,
	 * 1 after the last message, or an error. If the worker ends before that, the result is
	 * -EPIPE. This callback must not start or cancel the job.
	 */
	int (*receive)(void *context, struct cursor *unread);

	/* Optional: asked when the timeout passes. If it returns false, the timeout starts anew. */
	bool (*is_stalled)(void *context);

	/* Optional: gets each worker's CPU time when it is reaped. That can be after the job is
	 * freed, so this must point to a static variable. */
	uint64_t *cpu_time;

	/* The owner may read these. */
	pid_t pid;            /* 0 while no worker runs */
	int fd;               /* while a worker runs: readable when job_read has work to do */
	uint64_t started_at;  /* on the monotonic clock */
	int status;           /* after job_start_on: how the worker ended, as from waitpid */
	struct buffer output; /* what has arrived and has not been taken */

	enum {
		JOB_STREAM,
		JOB_ANSWER,
		JOB_EXIT
	} kind;
	uint64_t deadline;
	sd_event_source *input, *timer;
};

/*
 * Each of these three cancels the job's worker, if one runs, and forks a new one that calls `work`
 * with its own copy of `argument`. If they fail, `done` is not called.
 */

/* The worker writes its output to WORKER_FD, which is a pipe. */
int job_start(struct job *job, int (*work)(void *argument), void *argument);

/* The worker fills `answer` or fails, and `done` gets that answer or that error and its text. */
int job_start_answer(struct job *job, int (*work)(void *argument, struct buffer *answer),
		     void *argument);

/* The worker has `fd` as WORKER_FD and no pipe. When it ends, `done` gets 0 and `status` is set. */
int job_start_on(struct job *job, int fd, int (*work)(void *argument), void *argument);

/* Kills the worker, if one runs, without calling `done`. Afterwards the job owns nothing. */
void job_cancel(struct job *job);

/* Starts the running worker's timeout anew. */
void job_extend(struct job *job);

static inline bool job_is_running(const struct job *job)
{
	return job->pid != 0;
}

bool job_is_readable(const struct job *job);

/* Does what the loop does when `fd` is readable. */
void job_read(struct job *job);

/*
 * Stands in for the loop: waits for one event of a running job, and handles it. Returns false if no
 * job runs, or if `deadline` on the monotonic clock comes first.
 */
bool job_wait_any(struct job *const *jobs, size_t count, uint64_t deadline);

static inline bool job_wait(struct job *job, uint64_t deadline)
{
	return job_wait_any(&job, 1, deadline);
}

/* Copies the next fixed-size message, or returns false if not all of it has arrived. */
bool take_message(struct cursor *unread, void *message, size_t size);
