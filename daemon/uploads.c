/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/uploads.h"

#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "daemon/uploader.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker.h"

#define FIRST_ROUND_WITHIN (10 * SECOND)
#define ROUND_PATIENCE (10 * MINUTE)
#define MAX_DOUBLINGS 4
#define LONGEST_BACKOFF (15 * MINUTE)

struct uploads {
	sd_event *loop;
	const struct config *config;
	struct history *history;
	sd_event_source *timer;     /* for the next round, or the end of patience with this one */
	unsigned int failed_rounds; /* in a row, in which nothing arrived */

	/* The round, while `reports` is open. */
	pid_t worker;
	int reports;
	sd_event_source *input;
	bool progressed;

	char *error;
	struct uploads_status status;
};

static uint64_t interval_of(const struct config *config)
{
	return config->fleet.upload_interval ?: config->history.flush_interval;
}

/* At random, so that machines that start together, or that one outage held up, drift apart. */
static void plan_round(struct uploads *uploads)
{
	uint64_t interval = interval_of(uploads->config);
	uint64_t doubled = interval << min(uploads->failed_rounds, MAX_DOUBLINGS);
	uint64_t mean = max(interval, min(doubled, LONGEST_BACKOFF));

	timer_set(uploads->timer, mean / 2 + draw_below(mean));
}

static uint64_t cpu_time_of(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return used.tv_sec * SECOND + used.tv_nsec;
}

static void end_worker(struct uploads *uploads)
{
	if (uploads->reports < 0)
		return;

	uploads->input = sd_event_source_disable_unref(uploads->input);
	close_descriptor(&uploads->reports);
	uploads->status.cpu_time += cpu_time_of(uploads->worker);
	worker_abandon(uploads->worker);
}

/* The server's words may differ each time, so only the first of a run of failures is logged. */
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
	end_worker(uploads);
	plan_round(uploads);
}

/* A report is smaller than PIPE_BUF, so it arrives whole. */
static void listen_to_worker(struct uploads *uploads)
{
	struct uploader_report report;

	if (read(uploads->reports, &report, sizeof(report)) != sizeof(report)) {
		end_round(uploads, "the uploader died");
		return;
	}

	uploads->status.windows += report.windows;
	uploads->status.bytes += report.bytes;
	uploads->progressed |= report.windows != 0;
	history_note_queue(uploads->history, &report.queue);
	if (!report.finished)
		return;

	report.error[sizeof(report.error) - 1] = '\0';
	end_round(uploads, *report.error ? report.error : NULL);
	if (report.unfinished)
		timer_set(uploads->timer, 0);
}

static int on_report(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	listen_to_worker(context);
	return 0;
}

static int start_worker(struct uploads *uploads)
{
	struct uploader_job job = { uploads->history, &uploads->config->fleet };

	uploads->progressed = false;
	uploads->worker = worker_start_reporting(uploader_run, &job, &uploads->reports);
	if (uploads->worker < 0)
		return uploads->worker;

	timer_set(uploads->timer, ROUND_PATIENCE);
	return sd_event_add_io(uploads->loop, &uploads->input, uploads->reports, EPOLLIN, on_report,
			       uploads);
}

static void begin_round(struct uploads *uploads)
{
	int r;

	if (!history_status(uploads->history).queue.windows) {
		plan_round(uploads);
		return;
	}

	r = start_worker(uploads);
	if (r < 0)
		end_round(uploads, error_text(r));
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct uploads *uploads = context;

	(void)source, (void)time;
	if (uploads->reports >= 0)
		end_round(uploads, "the uploader stalled");
	else
		begin_round(uploads);
	return 0;
}

void uploads_stop(struct uploads *uploads)
{
	end_worker(uploads);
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
	while (uploads->reports >= 0 && worker_wait(uploads->reports, deadline))
		listen_to_worker(uploads);
	uploads_stop(uploads);

	left = history_status(uploads->history).queue.windows;
	if (left)
		log_warning("%s window%s not uploaded, and will be after the next start",
			    GROUPED(left), left == 1 ? " is" : "s are");
}

int uploads_new(sd_event *loop, const struct config *config, struct history *history,
		struct uploads **result)
{
	CLEANUP(uploads_free) struct uploads *uploads = NEW(struct uploads);
	int r;

	*uploads = (struct uploads){ loop, config, history, .reports = -1 };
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

	end_worker(uploads);
	sd_event_source_disable_unref(uploads->timer);
	free(uploads->error);
	free(uploads);
}

struct uploads_status uploads_status(const struct uploads *uploads)
{
	struct uploads_status status = uploads->status;

	status.error = uploads->error;
	return status;
}
