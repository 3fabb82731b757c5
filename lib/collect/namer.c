/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/namer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/worker.h"
#include "lib/collect/name_job.h"

#define MAX_BACKLOG 16
#define MAX_SHUNNED 1024
#define SHUN_TIME HOUR
#define STALL_TIME (10 * SECOND)
#define REPORT_LIMIT (256 * MIB)
#define READ_SIZE (64 * KIB)

struct waiting {
	struct profile *profile;
	uint64_t recorded_at;
	bool *done; /* by binary */
};

struct shunned {
	struct digest key; /* the binary's, as it was drained */
	uint64_t until;
};

struct namer {
	sd_event *loop;
	named_callback *named;
	void *context;
	struct waiting queue[MAX_BACKLOG];
	size_t backlog;
	struct dict shunned;

	/* The worker, which reads binaries of queue[0]. */
	struct name_job job;
	pid_t pid;
	int fd;
	struct buffer report;
	uint64_t heard_at;
	sd_event_source *input, *timer;
};

static void advance(struct namer *namer);

static void shun(struct namer *namer, uint32_t number)
{
	struct waiting *first = &namer->queue[0];
	const struct binary *binary = dict_row(&first->profile->binaries, number);
	struct shunned *shunned;

	log_warning("cannot read %s: it crashed or stalled the reader, and goes without names",
		    binary->path);
	if (namer->shunned.count == MAX_SHUNNED)
		dict_clear(&namer->shunned);
	shunned = dict_put(&namer->shunned, &binary->key);
	shunned->until = monotonic_now() + SHUN_TIME;
	first->profile->window.losses[LOSS_UNREAD_BINARIES]++;
	first->done[number] = true;
}

/* Takes what the worker reported. Gives the binary that it did not get past, or NO_ROW. */
static uint32_t end_worker(struct namer *namer)
{
	size_t reached;

	if (namer->fd < 0)
		return NO_ROW;

	namer->input = sd_event_source_disable_unref(namer->input);
	sd_event_source_set_enabled(namer->timer, SD_EVENT_OFF);
	close_descriptor(&namer->fd);
	worker_abandon(namer->pid);

	reached = name_job_apply(&namer->job, cursor_over(namer->report.data, namer->report.size),
				 namer->queue[0].done);
	buffer_clear(&namer->report);
	if (reached < namer->job.count)
		return namer->job.binaries[reached];

	for (size_t i = 0; i < namer->job.count; i++)
		namer->queue[0].done[namer->job.binaries[i]] = true;
	return NO_ROW;
}

static void next_worker(struct namer *namer)
{
	uint32_t culprit = end_worker(namer);

	if (culprit != NO_ROW)
		shun(namer, culprit);
	advance(namer);
}

static void listen_to_worker(struct namer *namer)
{
	ssize_t size = read(namer->fd, buffer_reserve(&namer->report, READ_SIZE), READ_SIZE);

	if (size <= 0 || namer->report.size > REPORT_LIMIT) {
		next_worker(namer);
		return;
	}
	buffer_commit(&namer->report, size);
	namer->heard_at = monotonic_now();
	timer_set(namer->timer, STALL_TIME);
}

static int on_input(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	listen_to_worker(context);
	return 0;
}

static bool has_news(const struct namer *namer, uint64_t wait)
{
	return poll(&(struct pollfd){ namer->fd, POLLIN, 0 }, 1, (int)(wait / MILLISECOND)) > 0;
}

/* It may be this process that was held up, and not the worker. */
static int on_stall(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	if (has_news(context, 0))
		listen_to_worker(context);
	else
		next_worker(context);
	return 0;
}

static int start_worker(struct namer *namer)
{
	AUTO_CLOSE int reader = -1, writer = -1;
	int ends[2], r;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno("cannot make a pipe");
	reader = ends[0];
	writer = ends[1];

	namer->pid = worker_start(writer, name_job_run, &namer->job);
	if (namer->pid < 0)
		return namer->pid;

	r = sd_event_add_io(namer->loop, &namer->input, reader, EPOLLIN, on_input, namer);
	if (r < 0) {
		worker_abandon(namer->pid);
		return r;
	}
	namer->fd = take_fd(&reader);
	namer->heard_at = monotonic_now();
	timer_set(namer->timer, STALL_TIME);
	return 0;
}

static bool plan_job(struct namer *namer)
{
	const struct waiting *first = &namer->queue[0];
	struct name_job *job = &namer->job;

	*job = (struct name_job){ .profile = first->profile, .recorded_at = first->recorded_at };
	for (uint32_t i = 0; i < job->profile->binaries.count && job->count < NAME_JOB_BINARIES;
	     i++) {
		const struct binary *binary = dict_row(&job->profile->binaries, i);
		const struct shunned *shunned = dict_get(&namer->shunned, &binary->key);

		if (!first->done[i] &&
		    (*binary->path == '/' || same_text(binary->path, VDSO_PATH)) &&
		    (!shunned || shunned->until < monotonic_now()))
			job->binaries[job->count++] = i;
	}
	return job->count > 0;
}

/* With the origins gone, binaries are the same if their contents are. */
static void deliver_first(struct namer *namer)
{
	struct waiting first = namer->queue[0];

	memmove(namer->queue, namer->queue + 1, --namer->backlog * sizeof(first));
	free(first.done);
	FOR_EACH(struct binary, binary, &first.profile->binaries)
		binary->origin = (struct origin){ 0 };
	namer->named(first.profile, namer->context);
}

static void give_up_first(struct namer *namer)
{
	end_worker(namer);
	if (plan_job(namer))
		namer->queue[0].profile->window.losses[LOSS_UNREAD_BINARIES] += namer->job.count;
	deliver_first(namer);
}

static void advance(struct namer *namer)
{
	while (namer->backlog && namer->fd < 0) {
		int r;

		if (!plan_job(namer)) {
			deliver_first(namer);
			continue;
		}
		r = start_worker(namer);
		if (r < 0) {
			log_warning("functions go without names: %s", error_text(r));
			give_up_first(namer);
		}
	}
}

int namer_new(sd_event *loop, named_callback *named, void *context, struct namer **result)
{
	CLEANUP(namer_free) struct namer *namer = NEW(struct namer);
	int r;

	namer->loop = loop;
	namer->named = named;
	namer->context = context;
	namer->shunned = DICT_OF(struct shunned);
	namer->fd = -1;

	r = timer_add(loop, &namer->timer, on_stall, namer);
	if (r < 0)
		return r;

	*result = TAKE(namer);
	return 0;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;

	end_worker(namer);
	for (size_t i = 0; i < namer->backlog; i++) {
		profile_free(namer->queue[i].profile);
		free(namer->queue[i].done);
	}
	sd_event_source_disable_unref(namer->timer);
	dict_clear(&namer->shunned);
	free(namer);
}

void namer_submit(struct namer *namer, struct profile *profile, uint64_t recorded_at)
{
	if (namer->backlog == MAX_BACKLOG)
		give_up_first(namer);

	namer->queue[namer->backlog++] = (struct waiting){
		.profile = profile,
		.recorded_at = recorded_at,
		.done = allocate(profile->binaries.count, sizeof(bool)),
	};
	advance(namer);
}

size_t namer_backlog(const struct namer *namer)
{
	return namer->backlog;
}

void namer_finish(struct namer *namer, uint64_t patience)
{
	uint64_t deadline = monotonic_now() + patience;

	while (namer->backlog) {
		uint64_t now = monotonic_now(), stalled_at = namer->heard_at + STALL_TIME;

		if (now >= deadline)
			give_up_first(namer);
		else if (has_news(namer, least(deadline, most(stalled_at, now)) - now))
			listen_to_worker(namer);
		else if (monotonic_now() >= stalled_at)
			next_worker(namer);
	}
}
