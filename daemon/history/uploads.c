/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history/uploads.h"

#include <sys/mman.h>
#include <unistd.h>

#include "daemon/history/upload_protocol.h"
#include "daemon/history/writer.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"

#define FIRST_ROUND_WITHIN (10 * SECOND)
#define ROUND_PATIENCE (10 * MINUTE)
#define MAX_DOUBLINGS 4
#define LONGEST_BACKOFF (15 * MINUTE)

struct uploads {
	const struct config *config;
	struct history *history;
	char *program;
	sd_event_source *timer;     /* starts the next round */
	unsigned int failed_rounds; /* consecutive rounds that uploaded nothing */

	/* The state of the round in progress. */
	struct job uploader;
	struct uploader_report report; /* the uploader's latest report */
	bool progressed;

	char *error;
	struct uploads_status status;
};

static uint64_t interval_of(const struct config *config)
{
	return config->fleet.upload_interval ?: config->history.flush_interval;
}

/* Schedules the next round after a random delay, so that a fleet's machines drift apart. */
static void plan_round(struct uploads *uploads)
{
	uint64_t interval = interval_of(uploads->config);
	uint64_t doubled = interval << min(uploads->failed_rounds, MAX_DOUBLINGS);
	uint64_t mean = max(interval, min(doubled, LONGEST_BACKOFF));

	timer_set(uploads->timer, mean / 2 + draw_below(mean));
}

/* Ends a round. Of consecutive failures only the first is logged, even if their texts differ. */
static void end_round(struct uploads *uploads, const char *error)
{
	if (error && !uploads->error)
		log_warning("cannot upload to the fleet: %s; the windows wait in the history",
			    error);
	else if (!error && uploads->error)
		log_info("uploads to the fleet work again");
	replace_text(&uploads->error, error);
	uploads->status.failures += error != NULL;
	uploads->failed_rounds = error && !uploads->progressed ? uploads->failed_rounds + 1 : 0;
	plan_round(uploads);
}

static int on_reports(void *context, struct cursor *unread)
{
	struct uploads *uploads = context;
	struct uploader_report *report = &uploads->report;

	while (take_message(unread, report, sizeof(*report))) {
		uploads->status.windows += report->windows;
		uploads->status.bytes += report->bytes;
		uploads->progressed |= report->windows != 0;
		history_note_queue(uploads->history, &report->queue);
		if (report->met_damage)
			history_suspect_damage(uploads->history);
		if (report->finished)
			return 1;
	}
	return 0;
}

static void on_uploader_end(void *context, int result, struct buffer *output)
{
	struct uploads *uploads = context;
	struct uploader_report *report = &uploads->report;

	(void)output;
	if (result < 0) {
		end_round(uploads,
			  result == -ETIMEDOUT ? "the uploader stalled" : error_text(result));
		return;
	}

	report->error[sizeof(report->error) - 1] = '\0';
	end_round(uploads, *report->error ? report->error : NULL);
	if (report->unfinished)
		timer_set(uploads->timer, 0);
}

static int exec_uploader(const struct uploads *uploads)
{
	const struct config *config = uploads->config;
	AUTO_FREE char *path = history_path(config->history.state_dir, 0);
	struct uploader_request request = { .address = config->fleet.address,
					    .labels = config->fleet.labels };
	int input = memfd_create("request", MFD_CLOEXEC);

	fill_text(request.history_path, sizeof(request.history_path), path);
	if (input >= 0 && pwrite(input, &request, sizeof(request), 0) == sizeof(request) &&
	    dup2(input, STDIN_FILENO) >= 0)
		execl(uploads->program, UPLOADER_NAME, brprof_version, NULL);
	return fail_errno("cannot run %s", uploads->program);
}

/* Runs in a worker, which either becomes the uploader or reports why it could not. */
static int run_uploader(void *uploads)
{
	struct uploader_report report = { .finished = true };

	fill_text(report.error, sizeof(report.error), error_text(exec_uploader(uploads)));
	return write_all(WORKER_FD, &report, sizeof(report));
}

static void begin_round(struct uploads *uploads)
{
	int r;

	if (!history_status(uploads->history).queue.windows) {
		plan_round(uploads);
		return;
	}

	uploads->progressed = false;
	r = job_start(&uploads->uploader, run_uploader, uploads);
	if (r < 0)
		end_round(uploads, error_text(r));
}

static int on_timer(sd_event_source *source, uint64_t time, void *uploads)
{
	(void)source, (void)time;
	begin_round(uploads);
	return 0;
}

void uploads_stop(struct uploads *uploads)
{
	job_cancel(&uploads->uploader);
	sd_event_source_set_enabled(uploads->timer, SD_EVENT_OFF);
}

void uploads_restart(struct uploads *uploads)
{
	uint64_t within = min(interval_of(uploads->config), FIRST_ROUND_WITHIN);

	uploads_stop(uploads);
	uploads->failed_rounds = 0;
	free_pointer(&uploads->error);
	if (config_has_fleet(uploads->config))
		timer_set(uploads->timer, draw_below(within));
}

void uploads_finish(struct uploads *uploads)
{
	uint64_t deadline = monotonic_now() + uploads->config->fleet.stop_deadline, left;

	if (!config_has_fleet(uploads->config))
		return;

	if (uploads->config->fleet.stop_deadline)
		begin_round(uploads);
	while (job_wait(&uploads->uploader, deadline))
		continue;
	uploads_stop(uploads);

	left = history_status(uploads->history).queue.windows;
	if (left)
		log_warning("%s window%s not uploaded, and will be after the next start",
			    GROUPED(left), left == 1 ? " is" : "s are");
}

int uploads_new(sd_event *loop, const struct config *config, struct history *history,
		uint64_t *cpu_time, struct uploads **result)
{
	CLEANUP(uploads_free) struct uploads *uploads = NEW(struct uploads);
	AUTO_FREE char *daemon = read_link("/proc/self/exe");
	AUTO_FREE char *directory = directory_name(daemon ?: "/");
	int r;

	uploads->config = config;
	uploads->history = history;
	uploads->uploader = (struct job){
		.what = "the uploader",
		.loop = loop,
		.timeout = ROUND_PATIENCE,
		.receive = on_reports,
		.done = on_uploader_end,
		.context = uploads,
	};
	uploads->uploader.cpu_time = cpu_time;
	uploads->program = xasprintf("%s" UPLOADER_NAME, directory);
	r = timer_add(loop, &uploads->timer, on_timer, uploads);
	if (r < 0)
		return r;

	*result = TAKE(uploads);
	return 0;
}

void uploads_free(struct uploads *uploads)
{
	if (!uploads)
		return;

	job_cancel(&uploads->uploader);
	sd_event_source_disable_unref(uploads->timer);
	free(uploads->program);
	free(uploads->error);
	free(uploads);
}

struct uploads_status uploads_status(const struct uploads *uploads)
{
	struct uploads_status status = uploads->status;

	status.error = uploads->error;
	return status;
}
