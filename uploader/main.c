/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * brprofd-upload sends the history's queue to the fleet, and marks what has arrived. It is a
 * program of its own so that the privileged daemon links no HTTP client.
 */

#include "daemon/history/upload_protocol.h"
#include "lib/base/files.h"
#include "lib/base/version.h"
#include "lib/fleet/batch.h"
#include "lib/worker/sandbox.h"
#include "lib/worker/worker.h"

#define UPLOADER_MEMORY GIB
#define UPLOADER_CPU_SECONDS 600
#define REQUEST_PATIENCE MINUTE

/* Each insert makes the server write a part, so waiting windows are sent in batches up to these. */
#define BATCH_SIZE (16 * MIB)
#define BATCH_WINDOWS 120

/* No further batch is begun after this long. The daemon then starts the next round at once. */
#define SENDING_TIME MINUTE

/* A merge may lock the history for longer than SQLite waits, so a write is tried this often. */
#define TRIES_WHILE_BUSY 30

struct uploader {
	struct uploader_request request;
	struct store *store;
	struct clickhouse *server;
	struct uploader_report report;

	struct batch *batch;
	struct window *windows; /* the windows in the batch */
	size_t count;
	bool refused;     /* the server has refused these windows before */
	size_t recovered; /* windows that were refused before, and arrived in this round */
};

/* Windows that were refused before go apart from the others, and at first one by one. */
static bool add_window(const struct profile *profile, bool refused, void *context)
{
	struct uploader *uploader = context;

	if (uploader->count && refused != uploader->refused)
		return false;

	uploader->refused = refused;
	batch_add(uploader->batch, profile, &uploader->request.labels);
	*APPEND(uploader->windows, uploader->count) = profile->window;
	return uploader->count < BATCH_WINDOWS && batch_size(uploader->batch) < BATCH_SIZE &&
	       (!refused || uploader->count <= uploader->recovered);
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

static int note_damage(struct uploader *uploader, int result)
{
	uploader->report.met_damage |= result == -EBADMSG;
	return result;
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

/* Returns 1 if a batch has arrived, and 0 if the queue is empty. */
static int upload_batch(struct uploader *uploader)
{
	CLEANUP(batch_free) struct batch *batch = batch_new();
	uint64_t sent = 0;
	int settled, r;

	uploader->batch = batch;
	uploader->count = 0;
	free_pointer(&uploader->windows);
	r = store_read_queue(uploader->store, add_window, uploader);
	if (r < 0 || !uploader->count)
		return note_damage(uploader, r);

	r = batch_send(batch, uploader->server, &sent);
	note_error(uploader, r);
	if (r == -EHOSTUNREACH)
		return r;

	settled = settle(uploader, r >= 0);
	if (settled < 0)
		return settled;
	if (r < 0)
		return r;
	uploader->recovered += uploader->refused ? uploader->count : 0;
	uploader->report.windows = uploader->count;
	uploader->report.bytes = sent;
	r = send_report(uploader);
	return r < 0 ? r : 1;
}

/*
 * A failure ends the round. The windows that failed are then last in the queue, so the next round
 * tries others.
 */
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

static int run(struct uploader *uploader)
{
	struct uploader_request *request = &uploader->request;
	int r;

	if (read(STDIN_FILENO, request, sizeof(*request)) != sizeof(*request))
		return fail(-EINVAL, UPLOADER_NAME " got no request from the daemon");

	r = clickhouse_open(&request->address, REQUEST_PATIENCE, &uploader->server);
	if (r < 0)
		return r;
	r = note_damage(uploader, store_open_queue(request->history_path, &uploader->store));
	if (r < 0)
		return r;
	r = worker_confine(UPLOADER_MEMORY, UPLOADER_CPU_SECONDS, false);
	if (r < 0)
		return r;
	return upload(uploader);
}

int main(int argc, char **argv)
{
	struct uploader uploader = { 0 };
	int r;

	if (argc != 2 || !streq(argv[1], brprof_version))
		worker_exit(fail(
			-EINVAL,
			"only brprofd %s can run this program; restart the daemon after an upgrade",
			brprof_version));

	note_error(&uploader, run(&uploader));
	uploader.report.finished = true;
	r = send_report(&uploader);
	store_close(uploader.store);
	worker_exit(r);
}
