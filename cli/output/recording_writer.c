/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/output/recording_writer.h"

#include "cli/output/profile_file.h"
#include "cli/output/recording_file.h"
#include "lib/base/log.h"
#include "lib/base/progress.h"
#include "lib/base/text.h"
#include "lib/profile/merge.h"

/* The items that may wait: about 100 MB while writes fail, and 400 MB while they are slow. */
#define MAX_ITEMS_WHILE_FAILING 1000000
#define MAX_ITEMS 4000000

/* A process with no counts takes as much room as this many items. */
#define ITEMS_A_PROCESS 50

/* Failed writes take at most a tenth of the time. */
#define RETRY_PAUSE_FACTOR 10

struct recording_writer {
	pthread_t thread;
	bool running;

	/* Only the thread uses these three while it runs. */
	struct recording_file *file;
	struct counters written;
	uint64_t retry_at;

	_Atomic bool failing;
	_Atomic uint64_t dropped_samples;

	pthread_mutex_t lock; /* guards the fields below */
	pthread_cond_t woken;
	struct profiles waiting;
	bool has_new_profiles;
	bool stopping;
};

static size_t count_items(const struct profiles *profiles)
{
	size_t items = 0;

	for (size_t i = 0; i < profiles->count; i++)
		FOR_EACH(const struct process, process, &profiles->items[i]->processes)
			items += ITEMS_A_PROCESS + process_items(process);
	return items;
}

/* Keeps the profile's times and losses, and counts its samples among the losses. */
static void drop(struct recording_writer *writer, const struct profile *profile)
{
	uint64_t samples = profile_totals(profile).count[COUNT_SAMPLES];
	struct window window = profile->window;

	window.unattributed = (struct counters){ 0 };
	window.traces = (struct traces){ 0 };
	window.losses[LOSS_RECORDED] += samples;
	window_merge(&profiles_like(&writer->waiting, &window)->window, &window);
	writer->dropped_samples += samples;
}

static void keep_or_drop(struct recording_writer *writer, const struct profile *profile)
{
	size_t limit = writer->failing ? MAX_ITEMS_WHILE_FAILING : MAX_ITEMS;

	if (count_items(&writer->waiting) < limit) {
		profiles_merge(&writer->waiting, profile, NULL);
		return;
	}
	if (!writer->dropped_samples)
		log_warning("too much is waiting to be written; new samples are dropped");
	drop(writer, profile);
}

void recording_writer_add(struct recording_writer *writer, const struct profile *profile)
{
	pthread_mutex_lock(&writer->lock);
	keep_or_drop(writer, profile);
	writer->has_new_profiles = true;
	pthread_cond_signal(&writer->woken);
	pthread_mutex_unlock(&writer->lock);
}

static struct profiles exchange_waiting(struct recording_writer *writer, struct profiles profiles)
{
	struct profiles waiting = writer->waiting;

	writer->waiting = profiles;
	return waiting;
}

static int write_batch(struct recording_writer *writer, struct profiles *batch)
{
	int r;

	if (!batch->count)
		return 0;
	if (recording_file_abandon_if_overwritten(writer->file)) {
		log_warning("another program has written over %s",
			    recording_file_path(writer->file));
		batch->items[0]->window.losses[LOSS_RECORDED] +=
			writer->written.count[COUNT_SAMPLES];
		writer->dropped_samples += writer->written.count[COUNT_SAMPLES];
		writer->written = (struct counters){ 0 };
	}

	r = recording_file_write(writer->file, batch);
	if (r < 0)
		return r;
	add_profile_totals(&writer->written, batch);
	profiles_clear(batch);
	return 0;
}

/* Tries to write the batch, and leaves it as it is on failure. */
static void attempt(struct recording_writer *writer, struct profiles *batch)
{
	uint64_t began = monotonic_now();
	int r = write_batch(writer, batch);

	if (r < 0 && !writer->failing)
		log_warning("%s; samples wait in memory while this lasts", error_text(r));
	if (r >= 0 && writer->failing)
		log_info("writing to %s works again", recording_file_path(writer->file));
	if (r < 0)
		writer->retry_at = began + RETRY_PAUSE_FACTOR * (monotonic_now() - began);
	writer->failing = r < 0;
}

/* Writes what is waiting. The caller holds the lock, which is released during the write. */
static void write_waiting(struct recording_writer *writer)
{
	AUTO_PROFILES struct profiles newer = { 0 };
	struct profiles batch = exchange_waiting(writer, (struct profiles){ 0 });

	pthread_mutex_unlock(&writer->lock);
	attempt(writer, &batch);
	pthread_mutex_lock(&writer->lock);
	if (!batch.count)
		return;

	newer = exchange_waiting(writer, batch);
	for (size_t i = 0; i < newer.count; i++)
		keep_or_drop(writer, newer.items[i]);
}

static void *keep_writing(void *context)
{
	struct recording_writer *writer = context;

	pthread_mutex_lock(&writer->lock);
	while (!writer->stopping) {
		if (!writer->has_new_profiles) {
			pthread_cond_wait(&writer->woken, &writer->lock);
			continue;
		}
		writer->has_new_profiles = false;
		if (monotonic_now() >= writer->retry_at)
			write_waiting(writer);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

static void stop(struct recording_writer *writer)
{
	if (!writer->running)
		return;

	pthread_mutex_lock(&writer->lock);
	writer->stopping = true;
	pthread_cond_signal(&writer->woken);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	writer->running = false;
}

int recording_writer_new(struct output *output, struct recording_writer **result)
{
	CLEANUP(recording_writer_free)
	struct recording_writer *writer = NEW(struct recording_writer);
	int r;

	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->woken, NULL);
	r = recording_file_new(output, &writer->file);
	if (r < 0)
		return r;
	r = thread_start(&writer->thread, keep_writing, writer);
	if (r < 0)
		return r;
	writer->running = true;

	*result = TAKE(writer);
	return 0;
}

void recording_writer_free(struct recording_writer *writer)
{
	if (!writer)
		return;

	stop(writer);
	recording_file_free(writer->file);
	profiles_clear(&writer->waiting);
	pthread_cond_destroy(&writer->woken);
	pthread_mutex_destroy(&writer->lock);
	free(writer);
}

/* Writes the last batch. If its samples do not fit, it tries to record just their number. */
static void write_rest(struct recording_writer *writer)
{
	AUTO_PROFILES struct profiles unwritten = { 0 };
	int r;

	recording_file_prepare_end(writer->file);
	r = write_batch(writer, &writer->waiting);
	if (r >= 0)
		return;

	log_error("%s", error_text(r));
	unwritten = exchange_waiting(writer, (struct profiles){ 0 });
	for (size_t i = 0; i < unwritten.count; i++)
		drop(writer, unwritten.items[i]);
	write_batch(writer, &writer->waiting);
}

int recording_writer_finish(struct recording_writer *writer, bool failed)
{
	const char *path;
	int r;

	stop(writer);
	write_rest(writer);
	r = recording_file_finish(writer->file, failed);
	progress_stop();

	path = recording_file_path(writer->file);
	if (r >= 0)
		profile_file_announce(path, &writer->written);
	if (!writer->dropped_samples && r < 0)
		return r;
	if (r < 0)
		log_error("%s", error_text(r));

	if (writer->dropped_samples)
		return fail(-EIO, "%s samples are lost, and missing from %s",
			    GROUPED(writer->dropped_samples), path);
	if (recording_file_is_displaced(writer->file))
		return fail(-EEXIST, "the profile is in %s, and not where -o said", path);
	return 0;
}
