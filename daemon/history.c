/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/deletions.h"
#include "daemon/unwritten.h"
#include "daemon/writer.h"
#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker.h"

#define WRITER_PATIENCE (10 * MINUTE)

struct history {
	sd_event *loop;
	const struct history_settings *settings;
	history_gatherer *gather;
	void *context;
	int lock;
	struct stat locked; /* the state directory, as it was when it was locked */
	sd_event_source *timer;
	struct unwritten unwritten;
	size_t awaited; /* profiles, after which the window is closed */
	struct deletion_log deletions;

	/* What the next writer has to do. */
	bool due;
	bool finishing;
	bool *doubted; /* shared with the readers, who set it when they meet damage */
	char *damage;  /* why the file is to be repaired */

	/* The writer, while `reports` is open. */
	pid_t writer;
	int reports;
	size_t writing; /* windows */
	bool repairing;
	sd_event_source *input, *deadline;

	char *error, *repaired, *set_aside;
	struct history_status status;
};

static void note_outcome(struct history *history, const char *error)
{
	if (error && !streq(error, history->error))
		log_error("%s; the counts stay in memory until it works again", error);
	else if (!error && history->error)
		log_info("the history is being written again");
	replace_text(&history->error, error);
	history->status.failed_writes += error != NULL;
}

static void end_writer(struct history *history)
{
	if (history->reports < 0)
		return;

	history->input = sd_event_source_disable_unref(history->input);
	sd_event_source_set_enabled(history->deadline, SD_EVENT_OFF);
	close_descriptor(&history->reports);
	worker_abandon(history->writer);
}

static int on_report(sd_event_source *source, int fd, uint32_t events, void *context);

static int start_writer(struct history *history)
{
	struct writer_job job = {
		.directory = history->settings->state_dir,
		.locked = &history->locked,
		.repair = history->damage,
		.check = *history->doubted && !history->finishing,
		.windows = &(struct profiles){ history->unwritten.windows.items,
					       history->unwritten.closed },
		.queueing = history->settings->queueing,
		.tidy = !history->finishing,
		.retention = history->settings->retention,
	};
	int r;

	history->writer = worker_start_reporting(writer_run, &job, &history->reports);
	if (history->writer < 0)
		return history->writer;

	history->writing = job.windows->count;
	history->repairing = job.repair;
	timer_set(history->deadline, WRITER_PATIENCE);
	r = sd_event_add_io(history->loop, &history->input, history->reports, EPOLLIN, on_report,
			    history);
	if (r < 0)
		end_writer(history);
	return r;
}

/* While earlier windows wait, the open one stays open: one long window takes less memory. */
static void advance(struct history *history)
{
	int r;

	if (!history->due || history->reports >= 0)
		return;

	if (history->finishing)
		history->unwritten.closed = history->unwritten.windows.count;
	else if (!history->error || !history->unwritten.closed)
		unwritten_close(&history->unwritten);
	history->due = false;
	r = start_writer(history);
	if (r < 0)
		note_outcome(history, error_text(r));
}

static void note_new_history(struct history *history)
{
	history->status.upkeep.unsent += history->status.queue.windows;
	history->status.queue = (struct queue_length){ .counted_at = monotonic_now() };
}

static void note_repair(struct history *history, const struct writer_report *report)
{
	AUTO_FREE char *aside = history_path(history->settings->state_dir, 1);
	AUTO_FREE char *loss = damage_describe(&report->damage);
	AUTO_FREE char *why = TAKE(history->damage);

	if (report->was_set_aside) {
		free(history->set_aside);
		history->set_aside = xasprintf("%s; it was set aside as %s", why, aside);
		history->status.files_set_aside++;
		log_error("%s%s", history->set_aside,
			  report->damage.found ? "" : ", and a new history begins");
	}
	if (!report->damage.found) {
		note_new_history(history);
		return;
	}

	free(history->repaired);
	history->repaired = xasprintf("%s; it was repaired: %s", why, loss);
	history->status.repairs++;
	history->status.damaged_samples += report->damage.samples;
	log_error("%s", history->repaired);
}

void history_note_queue(struct history *history, const struct queue_length *queue)
{
	if (queue->counted_at > history->status.queue.counted_at)
		history->status.queue = *queue;
}

static void take_progress(struct history *history, const struct writer_report *report)
{
	if (report->repaired && history->damage)
		note_repair(history, report);
	if (report->checked)
		*history->doubted = false;
	if (report->written) {
		unwritten_forget(&history->unwritten, history->writing);
		history->writing = 0;
	}
	history->status.size = report->size ?: history->status.size;
	history_note_queue(history, &report->queue);
}

static int lock_directory(struct history *history)
{
	const char *directory = history->settings->state_dir;
	AUTO_CLOSE int lock = -1;

	make_parents(directory);
	if (mkdir(directory, 0700) < 0 && errno != EEXIST)
		return fail_errno("cannot make the state directory %s", directory);

	lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (lock < 0)
		return fail_errno("cannot open the state directory %s", directory);
	if (flock(lock, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK
			       ? fail(-EBUSY, "another brprofd is using the state directory %s",
				      directory)
			       : fail_errno("cannot lock the state directory %s", directory);

	fstat(lock, &history->locked);
	close_descriptor(&history->lock);
	history->lock = take_fd(&lock);
	return 0;
}

/*
 * To a service, all is read-only but the directory that it was started with. So it stops, and
 * systemd makes the directory and starts it again.
 */
static void remake_directory(struct history *history, const char *why)
{
	const char *directory = history->settings->state_dir;
	int r = lock_directory(history);

	if (r >= 0 && faccessat(AT_FDCWD, directory, W_OK, AT_EACCESS) < 0)
		r = fail_errno("cannot write to the new state directory %s", directory);
	if (r >= 0) {
		log_error("%s; it is made again", why);
		note_new_history(history);
		*history->doubted = history->due = true;
		return;
	}

	note_outcome(history, error_text(r));
	if (streq(getenv("STATE_DIRECTORY"), directory))
		kill(getpid(), SIGTERM);
}

static void take_result(struct history *history, const struct writer_report *report)
{
	struct upkeep *upkeep = &history->status.upkeep;

	deletion_log_add(&history->deletions, &report->upkeep, &history->settings->retention);
	upkeep->expired += report->upkeep.expired;
	upkeep->evicted += report->upkeep.evicted;
	upkeep->merged += report->upkeep.merged;
	upkeep->unsent += report->upkeep.unsent;
	if (report->upkeep.unsent)
		log_warning("%" PRIu64
			    " of the history's windows will never reach the fleet, as %s",
			    report->upkeep.unsent,
			    history->settings->queueing ? "they passed max_age or max_size"
							: "no url is set");
	limit_reached_times(LIMIT_HISTORY_SIZE, report->upkeep.evicted);

	if (report->error == -ESTALE) {
		remake_directory(history, report->message);
		return;
	}

	/* If even a repaired file is bad, trying again at once would only push out the old one. */
	if (report->error == -EBADMSG && !history->repairing) {
		replace_text(&history->damage, report->message);
		history->due = true;
		return;
	}
	history->due |= history->error && !report->error;
	note_outcome(history, report->error ? report->message : NULL);
}

/* A report is smaller than PIPE_BUF, so it arrives whole. */
static void listen_to_writer(struct history *history)
{
	struct writer_report report;

	if (read(history->reports, &report, sizeof(report)) != sizeof(report)) {
		note_outcome(history, "the history's writer died");
	} else {
		take_progress(history, &report);
		if (!report.finished)
			return;
		take_result(history, &report);
	}
	end_writer(history);
	advance(history);
}

static int on_report(sd_event_source *source, int fd, uint32_t events, void *context)
{
	(void)source, (void)fd, (void)events;
	listen_to_writer(context);
	return 0;
}

static int on_deadline(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	limit_reached(LIMIT_WRITER_TIME);
	note_outcome(context, "the history's writer stalled");
	end_writer(context);
	return 0;
}

void history_flush(struct history *history)
{
	history->due = true;
	timer_set(history->timer, history->settings->flush_interval);
	advance(history);
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	struct history *history = context;

	(void)source, (void)time;
	history->awaited = history->gather(history->context);
	if (!history->awaited)
		history_flush(history);
	return 0;
}

void history_add(struct history *history, struct profile *profile, bool live)
{
	unwritten_add(&history->unwritten, profile, live);
	profile_free(profile);

	if (history->awaited && --history->awaited == 0) {
		history_flush(history);
	} else if (live && !history->error && !history->due &&
		   unwritten_is_large(&history->unwritten)) {
		limit_reached(LIMIT_OPEN_WINDOW);
		history_flush(history);
	}
}

void history_settle(struct history *history, uint64_t patience)
{
	uint64_t deadline = monotonic_now() + patience;

	while (history->reports >= 0 && worker_wait(history->reports, deadline))
		listen_to_writer(history);
}

/* A writer may be in a long merge, and ending it loses nothing. */
int history_finish(struct history *history, uint64_t patience)
{
	if (!history->repairing)
		end_writer(history);
	history->finishing = true;
	history_flush(history);
	history_settle(history, patience);
	deletion_log_flush(&history->deletions);
	if (history->unwritten.windows.count)
		return fail(-EIO, "the last counts are lost: %s",
			    history->error ?: "the disk is too slow");
	return 0;
}

static int share_doubt(struct history *history)
{
	void *page =
		mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return fail_errno("cannot map a page");
	history->doubted = page;
	*history->doubted = true;
	return 0;
}

int history_open(sd_event *loop, const struct history_settings *settings, history_gatherer *gather,
		 void *context, struct history **result)
{
	CLEANUP(history_free) struct history *history = NEW(struct history);
	int r;

	*history = (struct history){ loop, settings, gather, context, .lock = -1, .reports = -1 };

	r = lock_directory(history) ?: share_doubt(history);
	if (r >= 0)
		r = timer_add(loop, &history->timer, on_timer, history);
	if (r >= 0)
		r = timer_add(loop, &history->deadline, on_deadline, history);
	if (r < 0)
		return r;

	*result = TAKE(history);
	return 0;
}

void history_free(struct history *history)
{
	if (!history)
		return;

	end_writer(history);
	sd_event_source_disable_unref(history->timer);
	sd_event_source_disable_unref(history->deadline);
	profiles_clear(&history->unwritten.windows);
	close_descriptor(&history->lock);
	if (history->doubted)
		munmap(history->doubted, sizeof(bool));
	free(history->damage);
	free(history->error);
	free(history->repaired);
	free(history->set_aside);
	free(history);
}

/* The next writer checks for itself, so no query can cost the history. */
int history_doubt_if_damaged(const struct history *history, int result)
{
	if (result == -EBADMSG)
		*history->doubted = true;
	return result;
}

int history_connect(const struct history *history, struct store **store)
{
	AUTO_FREE char *path = history_path(history->settings->state_dir, 0);

	return history_doubt_if_damaged(history, store_open_live(path, store));
}

int history_open_queue(const struct history *history, struct store **store)
{
	AUTO_FREE char *path = history_path(history->settings->state_dir, 0);

	return history_doubt_if_damaged(history, store_open_queue(path, store));
}

/* A query answers from what it could salvage, and leaves the repair to the next writer. */
static void doubt_if_salvaged(const struct history *history, const struct store *store)
{
	if (store_damage(store))
		*history->doubted = true;
}

int history_read(const struct history *history, struct store *store, const struct filter *filter,
		 struct profiles *into)
{
	int r = store_read(store, filter, &history->unwritten.windows, into);

	doubt_if_salvaged(history, store);
	return history_doubt_if_damaged(history, r);
}

int history_copy(const struct history *history, struct store *store, const struct filter *filter,
		 struct store *into)
{
	int r = store_copy(into, store, filter, &history->unwritten.windows);

	doubt_if_salvaged(history, store);
	return history_doubt_if_damaged(history, r);
}

struct history_status history_status(const struct history *history)
{
	struct history_status status = history->status;

	status.discarded_samples = history->unwritten.discarded_samples;
	status.repaired = history->repaired;
	status.set_aside = history->set_aside;
	status.error = history->error;
	return status;
}
