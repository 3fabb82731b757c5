/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/tracker.h"

#include "lib/base/limit.h"
#include "lib/process/scanner.h"

#define BUSY_TIME MINUTE

/* A process that gains this many regions asks for a drain, after which many can be forgotten. */
#define REGIONS_A_DRAIN 16384

/* A space is compared with /proc at this many regions, if that is twice what /proc last showed. */
#define REGIONS_BEFORE_REVIEW 8192

/* After a comparison with /proc, the next one waits this many times as long as that one took. */
#define REVIEW_REST 20
#define FRUITLESS_REVIEW_REST MINUTE

/* Few past names are kept in a live run: samples carry their own, except within an exec. */
#define LIVE_PAST_COMMS 8

/* When memory is short, a recently sampled process counts as this many times smaller. */
#define BUSY_DISCOUNT 16

struct pid_row {
	int32_t key;
	struct process_image *newest;
	uint64_t sampled_at; /* the time of the last sample; 0 unless within BUSY_TIME */
	size_t size;         /* in bytes, as last measured */
};

/* Frees the earlier images of the same pid too. */
static void free_process_images(struct process_image *image)
{
	while (image) {
		struct process_image *earlier = image->earlier;

		space_release(image->space);
		free(image->exe);
		free(image->past_comms);
		free(image->comms.hashes);
		free(image->cgroups.hashes);
		free(image->threads.hashes);
		free(image->thread_pools.hashes);
		free(image);
		image = earlier;
	}
}

/* Returns an image's memory in bytes. Forks that share a space each bear a part of it. */
static size_t process_image_size(const struct process_image *image)
{
	return sizeof(struct pid_row) + sizeof(*image) + (image->exe ? strlen(image->exe) : 0) +
	       image->past_comm_count * sizeof(struct past_comm) +
	       (image->comms.count + image->cgroups.count) * sizeof(uint64_t) +
	       (image->threads.count + image->thread_pools.count) * sizeof(uint64_t) +
	       (image->space ? image->space->size / image->space->references : 0);
}

static void tracker_measure(struct tracker *tracker)
{
	tracker->size = 0;
	FOR_EACH(struct pid_row, row, &tracker->pids) {
		row->size = 0;
		for (const struct process_image *image = row->newest; image; image = image->earlier)
			row->size += process_image_size(image);
		tracker->size += row->size;
	}
}

static size_t burden_of(const struct pid_row *row)
{
	return row->sampled_at ? row->size / BUSY_DISCOUNT : row->size;
}

static int burden_order(const void *left, const void *right)
{
	return compare_numbers(burden_of(left), burden_of(right));
}

static bool still_fits(void *pointer, void *context)
{
	struct pid_row *row = pointer;
	size_t *room = context;

	if (row->size > *room) {
		free_process_images(row->newest);
		return false;
	}
	*room -= row->size;
	return true;
}

/*
 * If the tracker is full, forgets processes until a quarter of it is free. The largest go first, so
 * that one process cannot push out many. A forgotten process is read again if it is sampled.
 */
static void tracker_make_room(struct tracker *tracker)
{
	size_t room = TRACKER_MEMORY - TRACKER_MEMORY / 4;

	if (tracker->size < TRACKER_MEMORY)
		return;

	limit_reached(LIMIT_TRACKER_MEMORY);
	tracker_measure(tracker);
	dict_sort(&tracker->pids, burden_order);
	dict_filter(&tracker->pids, still_fits, &room);
	tracker_measure(tracker);
	tracker->lost_until = max(tracker->lost_until, monotonic_now());
}

struct tracker *tracker_new(enum tracking tracking)
{
	struct tracker *tracker = NEW(struct tracker);

	tracker->tracking = tracking;
	tracker->pids = DICT_OF(struct pid_row);
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;

	FOR_EACH(struct pid_row, row, &tracker->pids)
		free_process_images(row->newest);
	dict_clear(&tracker->pids);
	space_release(tracker->kernel);
	free(tracker);
}

static bool is_live(const struct tracker *tracker)
{
	return tracker->tracking == TRACK_MACHINE || tracker->tracking == TRACK_FAMILIES;
}

/* A shared space counts as 0 here: its first change copies it, which adds its whole size. */
static size_t own_size_of(const struct space *space)
{
	return space && space->references == 1 ? space->size : 0;
}

static struct process_image *current_process_image(const struct tracker *tracker, int32_t pid)
{
	const struct pid_row *row = dict_get(&tracker->pids, &pid);

	return row && !row->newest->ended ? row->newest : NULL;
}

static struct process_image *begin_process_image(struct tracker *tracker, int32_t pid,
						 uint64_t time)
{
	struct pid_row *row = dict_put(&tracker->pids, &pid);
	struct process_image *image = NEW(struct process_image);

	*image = (struct process_image){ .earlier = row->newest,
					 .since = time,
					 .uncertain_since = NEVER_UNCERTAIN };
	tracker->size += process_image_size(image);
	if (image->earlier && !image->earlier->ended)
		image->earlier->ended = max(time, 1);
	return row->newest = image;
}

/* Begins the image of a process that was already running, which only /proc can describe. */
static struct process_image *begin_unscanned_image(struct tracker *tracker, int32_t pid)
{
	const struct pid_row *row = dict_get(&tracker->pids, &pid);
	struct process_image *image =
		begin_process_image(tracker, pid, row ? row->newest->ended : 0);

	image->uncertain_since = 0;
	return image;
}

static void inherit(struct tracker *tracker, struct process_image *image,
		    const struct process_image *from)
{
	memcpy(image->comm, from->comm, sizeof(image->comm));
	image->exe = xstrdup(from->exe);
	image->space = space_fork(from->space, image->since);
	image->reviewed_count = space_count(image->space);
	image->uncertain_since = from->uncertain_since;
	tracker->size += image->exe ? strlen(image->exe) : 0;
}

static void apply_fork(struct tracker *tracker, const struct side_band_event *event)
{
	const struct process_image *parent = current_process_image(tracker, event->parent);
	struct process_image *image = current_process_image(tracker, event->pid);

	/* Ignore a fork at time 0: older versions of perf make these up for running processes. */
	if (!is_live(tracker) && event->time == 0)
		return;

	if (!parent && tracker->tracking == TRACK_FAMILIES) {
		if (image)
			image->ended = event->time;
		return;
	}

	image = begin_process_image(tracker, event->pid, event->time);
	image->forked = event->time;
	image->parent = event->parent;
	if (parent)
		inherit(tracker, image, parent);
	else if (is_live(tracker))
		image->uncertain_since = 0;
}

static struct process_image *apply_exec(struct tracker *tracker,
					const struct side_band_event *event)
{
	const struct process_image *before = current_process_image(tracker, event->pid);
	struct process_image *image;

	if (!before && tracker->tracking == TRACK_FAMILIES)
		return NULL;

	image = begin_process_image(tracker, event->pid, event->time);
	image->forked = before ? before->forked : 0;
	image->parent = before ? before->parent : 0;
	image->execs = before ? before->execs + 1 : 1;
	memcpy(image->comm, event->comm, sizeof(image->comm));
	return image;
}

/* In a recording, any kind of event may be the first that is heard of a process. */
static struct process_image *process_image_for(struct tracker *tracker, int32_t pid)
{
	struct process_image *image = current_process_image(tracker, pid);

	return image || is_live(tracker) ? image : begin_process_image(tracker, pid, 0);
}

static void retire_comm(struct tracker *tracker, struct process_image *image, uint64_t time)
{
	struct past_comm *past;

	if (is_live(tracker) && image->past_comm_count == LIVE_PAST_COMMS) {
		image->comms_since = image->past_comms[0].until;
		image->past_comm_count--;
		memmove(image->past_comms, image->past_comms + 1,
			image->past_comm_count * sizeof(*past));
	} else {
		tracker->size += sizeof(*past);
	}

	past = APPEND(image->past_comms, image->past_comm_count);
	past->until = time;
	memcpy(past->comm, image->comm, COMM_SIZE);
}

static void apply_rename(struct tracker *tracker, const struct side_band_event *event)
{
	struct process_image *image = process_image_for(tracker, event->pid);

	if (!image)
		return;

	if (*image->comm && event->time && tracker->tracking == TRACK_OLD_RECORDING) {
		image = apply_exec(tracker, event);
		image->space = space_fork(image->earlier->space, event->time);
	} else if (!streq(image->comm, event->comm)) {
		retire_comm(tracker, image, event->time);
		memcpy(image->comm, event->comm, sizeof(image->comm));
	}
}

/* Guesses the executable from a mapping. The kernel maps a program before its interpreter. */
static void guess_exe(const struct tracker *tracker, struct process_image *image, const char *path)
{
	if (image->exe || *path != '/' || image->uncertain_since != NEVER_UNCERTAIN)
		return;
	if (tracker->tracking == TRACK_OLD_RECORDING || !image->execs
		    ? *image->comm && startswith(base_name(path), image->comm)
		    : !image->space)
		image->exe = xstrdup(path);
}

/* Returns true if the process has gained so many regions that a drain is due. */
static bool apply_map(struct tracker *tracker, const struct side_band_event *event)
{
	struct process_image *image = process_image_for(tracker, event->pid);
	size_t count;

	/* If the process is sampled later, /proc alone could not say when its code was mapped. */
	if (!image && tracker->tracking == TRACK_MACHINE)
		image = begin_unscanned_image(tracker, event->pid);
	if (!image)
		return false;
	if (event->region.file)
		guess_exe(tracker, image, event->region.file->path);

	/* A recording has no memory to compare, so suspect no copy of a file's code. */
	if (!is_live(tracker)) {
		space_map(&image->space, &event->region);
		return false;
	}

	count = space_count(image->space);
	tracker->size -= min(tracker->size, own_size_of(image->space));
	space_map_reported(&image->space, &event->region);
	tracker->size += own_size_of(image->space);
	image->new_regions += space_count(image->space) - count;
	return image->new_regions >= REGIONS_A_DRAIN;
}

static void apply_loss(struct tracker *tracker, uint64_t since, uint64_t until)
{
	tracker->lost_until = max(tracker->lost_until, until);
	FOR_EACH(struct pid_row, row, &tracker->pids)
		for (struct process_image *image = row->newest; image; image = image->earlier)
			if (!image->ended || image->ended > since)
				image->uncertain_since = min(image->uncertain_since, since);
}

static int side_band_event_order(const void *left, const void *right)
{
	const struct side_band_event *a = left, *b = right;

	return compare_numbers(a->time, b->time) ?: compare_numbers(a->order, b->order);
}

bool tracker_apply(struct tracker *tracker, struct side_band_events *events)
{
	bool wants_drain = false;

	sort_array(events->items, events->count, sizeof(*events->items), side_band_event_order);
	for (size_t i = 0; i < events->count; i++) {
		const struct side_band_event *event = &events->items[i];

		/* Every process outside our pid namespace is reported as 0. */
		if (is_live(tracker) && !event->pid && event->kind < SIDE_BAND_KERNEL_MAP)
			continue;

		switch (event->kind) {
		case SIDE_BAND_FORK:
			apply_fork(tracker, event);
			break;
		case SIDE_BAND_EXEC:
			apply_exec(tracker, event);
			break;
		case SIDE_BAND_RENAME:
			apply_rename(tracker, event);
			break;
		case SIDE_BAND_MAP:
			wants_drain |= apply_map(tracker, event);
			break;
		case SIDE_BAND_KERNEL_MAP:
		case SIDE_BAND_BPF:
			space_map(&tracker->kernel, &event->region);
			break;
		case SIDE_BAND_LOST:
			apply_loss(tracker, event->region.since, event->time);
			break;
		}
		if (is_live(tracker))
			tracker_make_room(tracker);
	}
	side_band_events_clear(events);
	return wants_drain;
}

/* A drain holds pointers to process images while it scans, so none may be evicted here. */
static void scan(struct tracker *tracker, int32_t pid, bool after_gap)
{
	CLEANUP(space_release) struct space *found = NULL;
	struct process_image *image = current_process_image(tracker, pid);
	struct span gap;
	char *exe;

	if (tracker->size >= TRACKER_MEMORY || (image && space_is_full(image->space)) ||
	    scanner_read_space(pid, &found, &exe) < 0)
		return;

	image = image ?: begin_unscanned_image(tracker, pid);
	gap = (struct span){ image->uncertain_since,
			     max(image->uncertain_since, tracker->lost_until) };
	tracker->size -= min(tracker->size, own_size_of(image->space));
	space_fill_gap(&image->space, found, gap, after_gap, monotonic_now());
	tracker->size += own_size_of(image->space);
	image->reviewed_count = space_count(found);
	image->uncertain_since = NEVER_UNCERTAIN;
	free(image->exe);
	image->exe = exe;
}

void tracker_scan(struct tracker *tracker, int32_t pid)
{
	scan(tracker, pid, false);

	/* Track the process even if /proc failed, to follow its children and its next exec. */
	if (tracker->tracking == TRACK_FAMILIES && !current_process_image(tracker, pid) &&
	    kill(pid, 0) == 0)
		begin_unscanned_image(tracker, pid);
}

static struct process_image *process_image_at(const struct tracker *tracker, int32_t pid,
					      uint64_t time)
{
	const struct pid_row *row = dict_get(&tracker->pids, &pid);
	struct process_image *image = row ? row->newest : NULL;

	while (image && image->since > time && image->earlier)
		image = image->earlier;
	return image;
}

struct process_image *tracker_find(struct tracker *tracker, int32_t pid, uint64_t time)
{
	struct process_image *image = process_image_at(tracker, pid, time);

	/* In a recording, clocks of different CPUs may put a sample just before its fork. */
	if (!is_live(tracker))
		return image;

	if (pid && (!image || (image->ended ? image->ended < time
					    : image->uncertain_since != NEVER_UNCERTAIN))) {
		scan(tracker, pid, time < tracker->lost_until);
		image = process_image_at(tracker, pid, time);
	}
	if (image)
		((struct pid_row *)dict_put(&tracker->pids, &pid))->sampled_at = time;
	return image && image->since <= time && (!image->ended || image->ended >= time) ? image
											: NULL;
}

char *process_image_comm_at(struct process_image *image, uint64_t time)
{
	size_t past = FIRST_FROM(image->past_comms, image->past_comm_count, time + 1);

	if (time < image->comms_since)
		return NULL;
	return past < image->past_comm_count ? image->past_comms[past].comm : image->comm;
}

const struct region *process_image_region(const struct process_image *image, uint64_t address,
					  struct span span)
{
	return image && span.last < image->uncertain_since ? space_find(image->space, address, span)
							   : NULL;
}

const struct space *tracker_current_space(const struct tracker *tracker, int32_t pid)
{
	const struct process_image *image = current_process_image(tracker, pid);

	return image ? image->space : NULL;
}

/* Replaces a space that has overflowed by what /proc shows, for the samples from `time` on. */
static void renew(struct process_image *image, const struct space *found, uint64_t time)
{
	struct span until_now = { time, monotonic_now() };
	struct space *space = NULL;

	for (size_t i = 0; i < space_count(found); i++) {
		struct region region = found->regions[i];
		const struct region *old = process_image_region(image, region.start, until_now);

		region.since = old && regions_agree(old, &region) ? time : until_now.last;
		region.certain = until_now.last;
		space_map(&space, &region);
	}
	space_release(image->space);
	image->space = space;
	image->uncertain_since = NEVER_UNCERTAIN;
}

/* Compares a large space with /proc. No event reports an unmapping, so much of it may be gone. */
static void review(struct process_image *image, int32_t pid, uint64_t time)
{
	CLEANUP(space_release) struct space *found = NULL;
	bool full = space_is_full(image->space);
	AUTO_FREE char *exe = NULL;
	uint64_t began;

	if (image->ended || time < image->review_after ||
	    (!full &&
	     space_count(image->space) < max(REGIONS_BEFORE_REVIEW, 2 * image->reviewed_count)))
		return;

	began = monotonic_now();
	image->review_after = began + FRUITLESS_REVIEW_REST;
	if (scanner_read_space(pid, &found, &exe) < 0 ||
	    (space_is_full(found) && (!full || image->uncertain_since == NEVER_UNCERTAIN)))
		return;

	if (full)
		renew(image, found, time);
	else
		space_mark_gone(&image->space, found, time);
	image->reviewed_count = space_count(found);
	if (!space_is_full(found))
		image->review_after = began + (monotonic_now() - began) * REVIEW_REST;
}

/* Asks the kernel whether the process has ended, so that a lost event cannot hide an exit. */
static bool sweep_pid(void *pointer, void *context)
{
	struct pid_row *row = pointer;
	uint64_t time = *(const uint64_t *)context;
	struct process_image **link = &row->newest;

	if (!row->newest->ended && kill(row->key, 0) < 0 && errno == ESRCH)
		row->newest->ended = monotonic_now();
	if (row->sampled_at + BUSY_TIME < time)
		row->sampled_at = 0;
	space_forget(&row->newest->space, time);
	review(row->newest, row->key, time);
	row->newest->new_regions = 0;

	while (*link && (!(*link)->ended || (*link)->ended >= time))
		link = &(*link)->earlier;
	free_process_images(TAKE(*link));
	return row->newest != NULL;
}

void tracker_sweep(struct tracker *tracker, uint64_t time)
{
	dict_filter(&tracker->pids, sweep_pid, &time);
	tracker_make_room(tracker);
	tracker_measure(tracker);

	if (space_count(tracker->kernel) >= KERNEL_MAX_REGIONS) {
		limit_reached(LIMIT_MAPPINGS);
		space_drop_oldest(&tracker->kernel, BPF_PREFIX,
				  tracker->kernel->count - KERNEL_MAX_REGIONS / 4 * 3);
	}
}
