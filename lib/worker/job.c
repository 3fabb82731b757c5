/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/worker/job.h"

#include <poll.h>
#include <sys/syscall.h>

#include "lib/base/files.h"
#include "lib/worker/loop.h"

/* One turn of the loop handles at most this much output, so that a drain never waits long. */
#define READ_SIZE (64 * KIB)

/* This precedes an answer, so that a worker that died halfway is told from one that finished. */
struct answer_header {
	uint64_t size;
	int64_t error; /* if negative, the bytes that follow are its text */
};

struct answer_work {
	int (*work)(void *argument, struct buffer *answer);
	void *argument;
};

static void release(struct job *job)
{
	job->input = sd_event_source_disable_unref(job->input);
	job->timer = sd_event_source_disable_unref(job->timer);
	close_descriptor(&job->fd);
	buffer_clear(&job->output);
	job->pid = 0;
}

void job_cancel(struct job *job)
{
	if (!job->pid)
		return;

	worker_kill(job->pid, job->cpu_time);
	release(job);
}

static void finish(struct job *job, int result)
{
	AUTO_BUFFER struct buffer output = job->output;

	job->output = (struct buffer){ 0 };
	job_cancel(job);
	job->done(job->context, result, &output);
}

static int unwrap_answer(struct buffer *output)
{
	struct cursor unread = cursor_over(output->data, output->size);
	struct answer_header header;

	if (!take_message(&unread, &header, sizeof(header)) || unread.left != header.size)
		return fail(-EIO, "a worker ended without an answer, perhaps for lack of memory");

	buffer_consume(output, sizeof(header));
	return header.error < 0 ? fail((int)header.error, "%s", (char *)output->data) : 0;
}

static int result_at_end_of_output(struct job *job)
{
	if (job->kind == JOB_ANSWER)
		return unwrap_answer(&job->output);
	return job->receive ? fail(-EPIPE, "%s died", job->what) : 0;
}

static void offer_output(struct job *job)
{
	struct cursor unread = cursor_over(job->output.data, job->output.size);
	int r = job->receive(job->context, &unread);

	if (unread.left < job->output.size)
		buffer_consume(&job->output, job->output.size - unread.left);
	if (r != 0)
		finish(job, r < 0 ? r : 0);
}

void job_read(struct job *job)
{
	ssize_t size;

	if (job->kind == JOB_EXIT) {
		job->status = worker_reap(job->pid, job->cpu_time);
		release(job);
		finish(job, 0);
		return;
	}

	size = read(job->fd, buffer_reserve(&job->output, READ_SIZE), READ_SIZE);
	if (size < 0 && errno == EINTR)
		return;

	buffer_commit(&job->output, size > 0 ? size : 0);
	if (size <= 0)
		finish(job, result_at_end_of_output(job));
	else if (job->receive)
		offer_output(job);
}

bool job_is_readable(const struct job *job)
{
	return poll(&(struct pollfd){ .fd = job->fd, .events = POLLIN }, 1, 0) > 0;
}

void job_extend(struct job *job)
{
	job->deadline = job->timeout ? monotonic_now() + job->timeout : UINT64_MAX;
	if (job->timer)
		timer_set(job->timer, job->timeout);
}

static void handle_timeout(struct job *job)
{
	if (job->is_stalled && !job->is_stalled(job->context))
		job_extend(job);
	else
		finish(job,
		       fail(-ETIMEDOUT, "%s took over %llu s", job->what, job->timeout / SECOND));
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *job)
{
	(void)source, (void)fd, (void)events;
	job_read(job);
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t time, void *job)
{
	(void)source, (void)time;
	handle_timeout(job);
	return 0;
}

static int join_loop(struct job *job)
{
	int r = loop_on_input(job->loop, &job->input, job->fd, on_input, job);

	if (r < 0)
		return r;
	return job->timeout ? timer_add(job->loop, &job->timer, on_timer, job) : 0;
}

/* Takes over the worker and the descriptor, also on failure. */
static int supervise(struct job *job, pid_t pid, int fd)
{
	int r;

	job->pid = pid;
	job->fd = fd;
	job->started_at = monotonic_now();
	r = job->loop ? join_loop(job) : 0;
	if (r < 0) {
		job_cancel(job);
		return r;
	}

	job_extend(job);
	return 0;
}

int job_start(struct job *job, int (*work)(void *argument), void *argument)
{
	AUTO_CLOSE int reader = -1, writer = -1;
	pid_t pid;
	int r;

	job_cancel(job);
	r = worker_pipe(&reader, &writer);
	if (r < 0)
		return r;

	pid = worker_start(writer, work, argument);
	if (pid < 0)
		return pid;

	job->kind = JOB_STREAM;
	return supervise(job, pid, take_fd(&reader));
}

static int write_answer(void *argument)
{
	const struct answer_work *order = argument;
	AUTO_BUFFER struct buffer answer = { 0 };
	struct answer_header header = { .error = order->work(order->argument, &answer) };
	int r;

	if (header.error < 0) {
		buffer_clear(&answer);
		put_text(&answer, error_text((int)header.error));
	}
	header.size = answer.size;
	r = write_all(WORKER_FD, &header, sizeof(header));
	if (r < 0)
		return r;

	return write_all(WORKER_FD, answer.data, answer.size);
}

int job_start_answer(struct job *job, int (*work)(void *argument, struct buffer *answer),
		     void *argument)
{
	int r = job_start(job, write_answer, &(struct answer_work){ work, argument });

	job->kind = JOB_ANSWER;
	return r;
}

int job_start_on(struct job *job, int fd, int (*work)(void *argument), void *argument)
{
	int pidfd;
	pid_t pid;

	job_cancel(job);
	pid = worker_start(fd, work, argument);
	if (pid < 0)
		return pid;

	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0) {
		int r = fail_errno("cannot wait for a worker");

		worker_kill(pid, job->cpu_time);
		return r;
	}

	job->kind = JOB_EXIT;
	return supervise(job, pid, pidfd);
}

static struct job *first_to_time_out(struct job *const *jobs, size_t count)
{
	struct job *first = NULL;

	for (size_t i = 0; i < count; i++)
		if (jobs[i]->pid && (!first || jobs[i]->deadline < first->deadline))
			first = jobs[i];
	return first;
}

static struct job *wait_until_readable(struct job *const *jobs, size_t count, uint64_t wait)
{
	AUTO_FREE struct pollfd *fds = allocate(count, sizeof(*fds));

	for (size_t i = 0; i < count; i++)
		fds[i] = (struct pollfd){ .fd = jobs[i]->pid ? jobs[i]->fd : -1, .events = POLLIN };
	poll(fds, count, (int)(min(wait, HOUR) / MILLISECOND) + 1);
	for (size_t i = 0; i < count; i++)
		if (fds[i].revents)
			return jobs[i];
	return NULL;
}

bool job_wait_any(struct job *const *jobs, size_t count, uint64_t deadline)
{
	struct job *first = first_to_time_out(jobs, count);

	for (uint64_t now; first && (now = monotonic_now()) < deadline;) {
		struct job *readable;

		if (now >= first->deadline) {
			handle_timeout(first);
			return true;
		}

		readable = wait_until_readable(jobs, count, min(deadline, first->deadline) - now);
		if (readable) {
			job_read(readable);
			return true;
		}
	}
	return false;
}

bool take_message(struct cursor *unread, void *message, size_t size)
{
	if (unread->left < size)
		return false;

	memcpy(message, take_bytes(unread, size), size);
	return true;
}
