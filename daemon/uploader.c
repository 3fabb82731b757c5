/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/uploader.h"

#include "lib/base/files.h"
#include "lib/fleet/batch.h"
#include "lib/worker/worker.h"

#define UPLOADER_MEMORY GIB
#define UPLOADER_CPU_SECONDS 600
#define REQUEST_PATIENCE MINUTE

/* Each insert costs the server a part, so windows that wait together go together. */
#define BATCH_SIZE (16 * MIB)
#define BATCH_WINDOWS 120

/* No further batch is begun after this long. The next worker goes on at once. */
#define SENDING_TIME MINUTE

/* A merge may hold the history for longer than SQLite waits. */
#define TRIES_WHILE_BUSY 30

struct uploader {
	const struct uploader_job *job;
	struct store *store;
	struct clickhouse *server;
	struct uploader_report report;

	struct batch *batch;
	struct window *windows; /* that are in it */
	size_t count;
	bool refused;    /* they were, before */
	size_t redeemed; /* windows that were refused before, and arrived in this round */
};

/* Windows that were refused before go apart from the others, and at first one by one. */
static bool add_window(const struct profile *profile, bool refused, void *context)
{
	struct uploader *uploader = context;

	if (uploader->count && refused != uploader->refused)
		return false;

	uploader->refused = refused;
	batch_add(uploader->batch, profile, &uploader->job->settings->labels);
	*APPEND(uploader->windows, uploader->count) = profile->window;
	return uploader->count < BATCH_WINDOWS && batch_size(uploader->batch) < BATCH_SIZE &&
	       (!refused || uploader->count <= uploader->redeemed);
}

static int settle(struct uploader *uploader, bool confirmed)
{
	int r = -EBUSY;

	for (int i = 0; i < TRIES_WHILE_BUSY && r == -EBUSY; i++)
		r = store_settle_queued(uploader->store, uploader->windows, uploader->count,
					confirmed);
	return r;
}

static void note_error(struct uploader *uploader, int error)
{
	if (error < 0 && !*uploader->report.error)
		fill_text(uploader->report.error, sizeof(uploader->report.error),
			  error_text(error));
}

static int send_report(struct uploader *uploader)
{
	struct uploader_report *report = &uploader->report;
	int r;

	if (uploader->store)
		store_count_queue(uploader->store, &report->queue);
	r = write_all(WORKER_FD, report, sizeof(*report));
	report->windows = report->bytes = 0;
	return r;
}

/* Gives 1 if a batch has arrived, and 0 if the queue is empty. */
static int upload_batch(struct uploader *uploader)
{
	CLEANUP(batch_free) struct batch *batch = batch_new();
	uint64_t sent = 0;
	int r;

	uploader->batch = batch;
	uploader->count = 0;
	free_pointer(&uploader->windows);
	r = store_read_queue(uploader->store, add_window, uploader);
	if (r < 0 || !uploader->count)
		return history_doubt_if_damaged(uploader->job->history, r);

	r = batch_send(batch, uploader->server, &sent);
	note_error(uploader, r);
	if (r == -EHOSTUNREACH)
		return r;

	r = settle(uploader, r >= 0) ?: r;
	if (r < 0)
		return r;
	uploader->redeemed += uploader->refused ? uploader->count : 0;
	uploader->report.windows = uploader->count;
	uploader->report.bytes = sent;
	return send_report(uploader) ?: 1;
}

/* A failure ends the round. Its windows are then last in the queue, and the next round tries
 * others. */
static int upload(struct uploader *uploader)
{
	uint64_t deadline = monotonic_now() + SENDING_TIME;
	int r;

	do
		r = upload_batch(uploader);
	while (r > 0 && monotonic_now() < deadline);

	uploader->report.unfinished = r > 0;
	return r;
}

static int work(struct uploader *uploader)
{
	const struct uploader_job *job = uploader->job;
	int r;

	r = clickhouse_open(&job->settings->address, REQUEST_PATIENCE, &uploader->server);
	r = r ?: history_open_queue(job->history, &uploader->store);
	r = r ?: worker_confine(UPLOADER_MEMORY, UPLOADER_CPU_SECONDS, false);
	return r ?: upload(uploader);
}

int uploader_run(void *job)
{
	struct uploader uploader = { .job = job };
	int r;

	note_error(&uploader, work(&uploader));
	uploader.report.finished = true;
	r = send_report(&uploader);
	store_close(uploader.store);
	return r;
}
