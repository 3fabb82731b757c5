/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history/history.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/history/deletions.h"
#include "daemon/history/unwritten.h"
#include "daemon/history/writer.h"
#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/worker/job.h"
#include "lib/worker/loop.h"

#define WRITER_PATIENCE (10 * MINUTE)

struct history {
	const struct history_settings *settings;
	history_gatherer *gather;
	void *context;
	int lock;
	struct stat locked; /* the state directory, as it was when it was locked */
	sd_event_source *timer;
	struct unwritten unwritten;
	size_t awaited; /* profiles that are being named, and belong in the open window */
	struct deletion_log deletions;

	/* What the next writer has to do. */
	bool due;
	bool finishing;
	bool *suspect; /* on a page shared with queries, which set it when they meet damage */
	char *damage;  /* why the file is to be repaired */

	struct job writer;
	size_t writing; /* how many windows the writer has yet to store */
	bool repairing;

	char *error, *repaired, *set_aside;
	struct history_status status;
	uint64_t *upkeep_time;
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

static int start_writer(struct history *history)
{
	struct writer_task task = {
		.directory = history->settings->state_dir,
		.locked = &history->locked,
		.repair = history->damage,
		.check = *history->suspect && !history->finishing,
		.windows = &(struct profiles){ history->unwritten.windows.items,
					       history->unwritten.closed },
		.queueing = history->settings->queueing,
		.tidy = !history->finishing,
		.retention = history->settings->retention,
	};

	history->writing = task.windows->count;
	history->repairing = task.repair;
	return job_start(&history->writer, writer_run, &task);
}

/*
 * Closes the open window and starts a writer. While failed writes keep earlier windows waiting, the
 * open one stays open: one long window takes less memory.
 */
static void advance(struct history *history)
{
	int r;

	if (!history->due || job_is_running(&history->writer))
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
		*history->suspect = false;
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
 * The service can write only to the directory that it was started with. If that cannot be made
 * again, the daemon stops, and systemd makes the directory and restarts it.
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
		*history->suspect = history->due = true;
		return;
	}

	note_outcome(history, error_text(r));
	if (streq(getenv("STATE_DIRECTORY"), directory))
		kill(getpid(), SIGTERM);
}

static void take_result(struct history *history, const struct writer_report *report)
{
	struct upkeep *upkeep = &history->status.upkeep;

	*history->upkeep_time += report->upkeep_time;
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

	/*
	 * If even a repaired file is bad, another repair would only displace the files set aside.
	 */
	if (report->error == -EBADMSG && !history->repairing) {
		replace_text(&history->damage, report->message);
		history->due = true;
		return;
	}
	history->due |= history->error && !report->error;
	note_outcome(history, report->error ? report->message : NULL);
}

static int on_reports(void *history, struct cursor *unread)
{
	struct writer_report report;

	while (take_message(unread, &report, sizeof(report))) {
		take_progress(history, &report);
		if (report.finished) {
			take_result(history, &report);
			return 1;
		}
	}
	return 0;
}

static void on_writer_end(void *history, int result, struct buffer *output)
{
	(void)output;
	if (result == -ETIMEDOUT) {
		limit_reached(LIMIT_WRITER_TIME);
		note_outcome(history, "the history's writer stalled");
		return;
	}
	if (result < 0)
		note_outcome(history, error_text(result));
	advance(history);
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

	while (job_wait(&history->writer, deadline))
		continue;
}

/* Writes the last windows. A running writer is ended first: a merge cut short loses nothing. */
int history_finish(struct history *history, uint64_t patience)
{
	if (!history->repairing)
		job_cancel(&history->writer);
	history->finishing = true;
	history_flush(history);
	history_settle(history, patience);
	deletion_log_flush(&history->deletions);
	if (history->unwritten.windows.count)
		return fail(-EIO, "the last counts are lost: %s",
			    history->error ?: "the disk is too slow");
	return 0;
}

static int map_suspect_flag(struct history *history)
{
	void *page =
		mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return fail_errno("cannot map a page");
	history->suspect = page;
	*history->suspect = true;
	return 0;
}

int history_open(sd_event *loop, const struct history_settings *settings, history_gatherer *gather,
		 void *context, uint64_t *upkeep_time, struct history **result)
{
	CLEANUP(history_free) struct history *history = NEW(struct history);
	int r;

	*history = (struct history){ .settings = settings,
				     .gather = gather,
				     .context = context,
				     .lock = -1,
				     .upkeep_time = upkeep_time };
	history->writer = (struct job){
		.what = "the history's writer",
		.loop = loop,
		.timeout = WRITER_PATIENCE,
		.receive = on_reports,
		.done = on_writer_end,
		.context = history,
	};

	r = lock_directory(history);
	if (r < 0)
		return r;
	r = map_suspect_flag(history);
	if (r < 0)
		return r;
	r = timer_add(loop, &history->timer, on_timer, history);
	if (r < 0)
		return r;

	*result = TAKE(history);
	return 0;
}

void history_free(struct history *history)
{
	if (!history)
		return;

	job_cancel(&history->writer);
	sd_event_source_disable_unref(history->timer);
	profiles_clear(&history->unwritten.windows);
	close_descriptor(&history->lock);
	if (history->suspect)
		munmap(history->suspect, sizeof(bool));
	free(history->damage);
	free(history->error);
	free(history->repaired);
	free(history->set_aside);
	free(history);
}

/* The next writer checks the file for itself, so a query that is wrong cannot cost the history. */
void history_suspect_damage(const struct history *history)
{
	*history->suspect = true;
}

/* Returns a read's result, and flags any damage for the writer. A query never repairs the file. */
static int note_damage(const struct history *history, const struct store *store, int result)
{
	if (result == -EBADMSG || (store && store_damage(store)))
		history_suspect_damage(history);
	return result;
}

int history_connect(const struct history *history, struct store **store)
{
	AUTO_FREE char *path = history_path(history->settings->state_dir, 0);

	return note_damage(history, NULL, store_open_live(path, store));
}

int history_read(const struct history *history, struct store *store, const struct filter *filter,
		 struct profiles *into)
{
	return note_damage(history, store,
			   store_read(store, filter, &history->unwritten.windows, into));
}

int history_copy(const struct history *history, struct store *store, const struct filter *filter,
		 bool summed, struct store *into)
{
	return note_damage(history, store,
			   store_copy(into, store, filter, &history->unwritten.windows, summed));
}

int history_read_timeline(const struct history *history, struct store *store,
			  const struct filter *filter, struct timeline *timeline)
{
	return note_damage(
		history, store,
		store_read_timeline(store, filter, &history->unwritten.windows, timeline));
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
