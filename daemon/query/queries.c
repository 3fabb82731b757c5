/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/query/queries.h"

#include <signal.h>
#include <sys/wait.h>

#include "daemon/query/answers.h"
#include "lib/base/limit.h"
#include "lib/process/procfs.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"

#define MAX_WORKERS 8

/* The counts that were drained for a query reach the history only once they have their names. */
#define NAMING_PATIENCE (3 * SECOND)

/* Ends a cancelled query's worker. SIGKILL is left to mean that memory ran out. */
#define CANCEL_SIGNAL SIGUSR1

static const struct quota worker_quota = {
	.all = MAX_WORKERS,
	.one_privileged_user = 6,
	.ordinary = 4,
	.one_ordinary_user = 2,
};

struct waiter {
	struct query *query;
	uint64_t since;
	uint64_t place; /* orders the queue: `since`, or when its user last got a worker */
	bool counted;   /* already counted as having reached the limit on queries */
};

/* A query's worker. It counts against the quota until it has ended, even if it is cancelled. */
struct runner {
	struct queries *all;
	struct query *query; /* NULL once the query is cancelled */
	struct peer peer;
	struct job job;
};

struct queries {
	struct sampler *sampler;
	const struct history *history;
	char boot_id[BOOT_ID_SIZE];
	sd_event_source *timer;
	struct waiter *waiters; /* oldest first */
	size_t waiter_count;
	struct runner runners[MAX_WORKERS];
};

void queries_wake(struct queries *queries)
{
	if (queries->waiter_count)
		timer_set(queries->timer, 0);
}

/* Turns a worker's wait status into the query's result, and counts the limit that ended it. */
static int result_of(int status)
{
	int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	/* The kernel kills a worker when the service's memory runs out. */
	limit_reached_times(LIMIT_QUERY_MEMORY, code == QUERY_EXIT_MEMORY || signal == SIGKILL);
	limit_reached_times(LIMIT_CLIENT_TIME, code == QUERY_EXIT_STALLED);
	limit_reached_times(LIMIT_QUERY_TIME, signal == SIGALRM);
	if (code == QUERY_EXIT_MEMORY)
		return fail(-ENOMEM, "that is too much history for one query; narrow it, as with "
				     "--since or --unit");
	return status == 0 ? 0 : -EPIPE;
}

static void on_worker_end(void *context, int result, struct buffer *output)
{
	struct runner *runner = context;
	struct query *query = TAKE(runner->query);
	int r = result_of(runner->job.status);

	(void)result, (void)output;
	overhead_exempt_turn(&runner->all->sampler->overhead);
	queries_wake(runner->all);
	if (query)
		query->protocol->done(query, r);
}

static void start_worker(struct queries *queries, struct query *query)
{
	struct runner *runner = queries->runners;
	struct query_task task = {
		.query = query,
		.history = queries->history,
		.window = sampler_window(queries->sampler),
		.boot_id = queries->boot_id,
		.memory = queries->sampler->config->query_memory,
	};
	int r;

	while (job_is_running(&runner->job))
		runner++;
	*runner = (struct runner){ .all = queries, .peer = *query->peer };
	runner->job = (struct job){
		.what = "a query",
		.loop = queries->sampler->loop,
		.done = on_worker_end,
		.context = runner,
		.cpu_time = &exempt_cpu_time,
	};
	r = job_start_on(&runner->job, query->fd, query_answer, &task);
	if (r < 0)
		query->protocol->done(query, fail(-EBUSY, "%s", error_text(r)));
	else
		runner->query = query;
}

static bool has_worker_for(const struct queries *queries, const struct peer *peer)
{
	struct quota_use use = { .peer = peer };

	for (size_t i = 0; i < MAX_WORKERS; i++)
		if (job_is_running(&queries->runners[i].job))
			quota_use_add(&use, &queries->runners[i].peer);
	return quota_has_room(&worker_quota, &use);
}

static struct waiter *next_to_serve(struct queries *queries)
{
	struct waiter *next = NULL;

	for (size_t i = 0; i < queries->waiter_count; i++) {
		struct waiter *waiter = &queries->waiters[i];

		if (!has_worker_for(queries, waiter->query->peer)) {
			limit_reached_times(LIMIT_QUERIES, !waiter->counted);
			waiter->counted = true;
		} else if (!next || waiter->place < next->place) {
			next = waiter;
		}
	}
	return next;
}

/* Users take turns, however many queries each has waiting. */
static void send_user_to_back(struct queries *queries, uint32_t uid)
{
	uint64_t now = monotonic_now();

	for (size_t i = 0; i < queries->waiter_count; i++)
		if (queries->waiters[i].query->peer->owner.uid == uid)
			queries->waiters[i].place = now;
}

static void remove_waiter(struct queries *queries, const struct query *query)
{
	size_t kept = 0;

	for (size_t i = 0; i < queries->waiter_count; i++)
		if (queries->waiters[i].query != query)
			queries->waiters[kept++] = queries->waiters[i];
	queries->waiter_count = kept;
}

static int on_wake(sd_event_source *source, uint64_t time, void *context)
{
	struct queries *queries = context;
	struct waiter *next;

	(void)time;
	overhead_exempt_turn(&queries->sampler->overhead);
	while ((next = next_to_serve(queries))) {
		struct query *query = next->query;
		uint64_t waited = monotonic_now() - next->since;

		if (namer_backlog(queries->sampler->namer) && waited < NAMING_PATIENCE) {
			timer_set(source, NAMING_PATIENCE - waited);
			break;
		}
		remove_waiter(queries, query);
		send_user_to_back(queries, query->peer->owner.uid);
		start_worker(queries, query);
	}
	return 0;
}

void queries_submit(struct queries *queries, struct query *query)
{
	uint64_t now;

	sampler_refresh(queries->sampler);
	now = monotonic_now();
	*APPEND(queries->waiters, queries->waiter_count) =
		(struct waiter){ .query = query, .since = now, .place = now };
	queries_wake(queries);
}

void queries_cancel(struct queries *queries, const struct query *query)
{
	remove_waiter(queries, query);
	for (size_t i = 0; i < MAX_WORKERS; i++) {
		if (queries->runners[i].query != query)
			continue;
		queries->runners[i].query = NULL;
		kill(queries->runners[i].job.pid, CANCEL_SIGNAL);
	}
}

DEFINE_CLEANUP(struct queries *, queries_free);

int queries_new(struct sampler *sampler, const struct history *history, struct queries **result)
{
	CLEANUP(queries_free) struct queries *queries = NEW(struct queries);
	struct window machine = { 0 };
	int r;

	queries->sampler = sampler;
	queries->history = history;
	procfs_describe_machine(&machine);
	memcpy(queries->boot_id, machine.boot_id, sizeof(queries->boot_id));
	r = timer_add(sampler->loop, &queries->timer, on_wake, queries);
	if (r < 0)
		return r;

	*result = TAKE(queries);
	return 0;
}

void queries_free(struct queries *queries)
{
	if (!queries)
		return;

	for (size_t i = 0; i < MAX_WORKERS; i++)
		job_cancel(&queries->runners[i].job);
	sd_event_source_disable_unref(queries->timer);
	free(queries->waiters);
	free(queries);
}
