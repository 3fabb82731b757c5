/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/profile/merge.h"

/* Rows of the open window: at the first it is written early; at the second, if that fails, lost. */
#define EARLY_FLUSH_ROWS 500000
#define DISCARD_ROWS (4 * EARLY_FLUSH_ROWS)

/* The database is open only while it is used, since queries fork. */
struct history {
	const struct history_settings *settings;
	char *path;
	int lock;
	struct profiles open;
	sd_event_source *timer;
	char *error;
	struct history_status status;
};

static int prune(struct history *history, struct store *store)
{
	const struct history_settings *settings = history->settings;
	uint64_t now = wall_now();

	return store_prune(store, now - least(now, settings->max_age), settings->max_size,
			   &history->status.pruned_windows);
}

static int write_and_prune(struct history *history)
{
	CLEANUP(store_close) struct store *store = NULL;
	int r;

	r = store_open_history(history->path, &store);
	if (r < 0)
		return r;

	/* After a failure the disk may be full, and this is what makes room. */
	if (history->error)
		prune(history, store);
	r = store_write(store, &history->open);
	if (r < 0)
		return r;

	profiles_clear(&history->open);
	return prune(history, store);
}

int history_flush(struct history *history)
{
	int r = write_and_prune(history);
	const char *error = r < 0 ? error_text(r) : NULL;

	if (error && !same_text(error, history->error))
		log_error("%s; the counts stay in memory until it works again", error);
	else if (!error && history->error)
		log_info("the history is being written again");
	replace_text(&history->error, error);

	history->status.failed_writes += r < 0;
	timer_set(history->timer, history->settings->flush_interval);
	return r;
}

static int on_timer(sd_event_source *source, uint64_t time, void *context)
{
	(void)source, (void)time;
	history_flush(context);
	return 0;
}

static size_t count_rows(const struct profiles *profiles)
{
	size_t rows = 0;

	for (size_t i = 0; i < profiles->count; i++)
		FOR_EACH(const struct process, process, &profiles->items[i]->processes)
			rows += process->places.count + process->chains.count +
				process->stacks.count + process->steps.count;
	return rows;
}

void history_add(struct history *history, struct profile *profile)
{
	size_t rows = count_rows(&history->open);

	if (rows < DISCARD_ROWS)
		profiles_merge(&history->open, profile, NULL);
	else
		history->status.discarded_samples += profile_totals(profile).count[COUNT_SAMPLES];
	profile_free(profile);

	if (!history->error && count_rows(&history->open) >= EARLY_FLUSH_ROWS)
		history_flush(history);
}

static int lock_directory(struct history *history, const char *directory)
{
	make_parents(directory);
	if (mkdir(directory, 0700) < 0 && errno != EEXIST)
		return fail_errno("cannot make the state directory %s", directory);

	history->lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (history->lock < 0)
		return fail_errno("cannot open the state directory %s", directory);
	if (flock(history->lock, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return fail(-EBUSY, "another brprofd is using the state directory %s", directory);
	return fail_errno("cannot lock the state directory %s", directory);
}

int history_open(sd_event *loop, const struct history_settings *settings, struct history **result)
{
	CLEANUP(history_free) struct history *history = NEW(struct history);
	CLEANUP(store_close) struct store *store = NULL;
	int r;

	history->settings = settings;
	history->path = format_text("%s/history.db", settings->state_dir);
	history->lock = -1;

	r = lock_directory(history, settings->state_dir);
	if (r >= 0)
		r = store_open_history(history->path, &store);
	if (r >= 0)
		r = timer_add(loop, &history->timer, on_timer, history);
	if (r < 0)
		return r;

	timer_set(history->timer, settings->flush_interval);
	*result = TAKE(history);
	return 0;
}

void history_free(struct history *history)
{
	if (!history)
		return;

	sd_event_source_disable_unref(history->timer);
	profiles_clear(&history->open);
	close_descriptor(&history->lock);
	free(history->error);
	free(history->path);
	free(history);
}

int history_connect(const struct history *history, struct store **store)
{
	return store_open_history(history->path, store);
}

/* The daemon may write the open window while a worker reads, so the store's copy is left out. */
int history_read(const struct history *history, struct store *store, const struct filter *filter,
		 struct profiles *into)
{
	const struct profiles *open = &history->open;
	int r;

	r = store_read(store, filter, open, into);
	for (size_t i = 0; i < open->count && r >= 0; i++)
		profiles_merge(into, open->items[i], filter);
	return r;
}

struct history_status history_status(const struct history *history)
{
	struct history_status status = history->status;
	struct stat file;

	status.size = stat(history->path, &file) == 0 ? file.st_size : 0;
	status.error = history->error;
	return status;
}
