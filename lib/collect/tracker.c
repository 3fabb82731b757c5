/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/tracker.h"

#include <signal.h>

#include "lib/base/limit.h"
#include "lib/collect/scanner.h"
#include "lib/collect/tracker_rows.h"

#define BUSY_TIME MINUTE
#define RENEWAL_GAP MINUTE

/* Live samples carry their names, and only those within an exec need the tracker's. */
#define LIVE_PAST_COMMS 8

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
		free_lives(row->newest);
	dict_clear(&tracker->pids);
	space_release(tracker->kernel);
	free(tracker);
}

static bool is_live(const struct tracker *tracker)
{
	return tracker->tracking == TRACK_MACHINE || tracker->tracking == TRACK_FAMILIES;
}

/* To first change a shared space is to copy it. */
static size_t own_size_of(const struct space *space)
{
	return space && space->references == 1 ? space->size : 0;
}

static struct life *current_life(const struct tracker *tracker, int32_t pid)
{
	const struct pid_row *row = dict_get(&tracker->pids, &pid);

	return row && !row->newest->ended ? row->newest : NULL;
}

static struct life *begin_life(struct tracker *tracker, int32_t pid, uint64_t time)
{
	struct pid_row *row = dict_put(&tracker->pids, &pid);
	struct life *life = NEW(struct life);

	*life = (struct life){ .earlier = row->newest, .since = time, .doubted = NO_DOUBT };
	tracker->size += life_size(life);
	if (life->earlier && !life->earlier->ended)
		life->earlier->ended = most(time, 1);
	return row->newest = life;
}

static void inherit(struct tracker *tracker, struct life *life, const struct life *from)
{
	memcpy(life->comm, from->comm, sizeof(life->comm));
	life->exe = copy_text(from->exe);
	life->space = space_share(from->space);
	life->doubted = from->doubted;
	tracker->size += life->exe ? strlen(life->exe) : 0;
}

static void apply_fork(struct tracker *tracker, const struct notice *notice)
{
	const struct life *parent = current_life(tracker, notice->parent);
	struct life *life = current_life(tracker, notice->pid);

	/* Older versions of perf make up forks for running processes, and do not mark them. */
	if (!is_live(tracker) && notice->time == 0)
		return;

	if (!parent && tracker->tracking == TRACK_FAMILIES) {
		if (life)
			life->ended = notice->time;
		return;
	}

	life = begin_life(tracker, notice->pid, notice->time);
	life->forked = notice->time;
	life->parent = notice->parent;
	if (parent)
		inherit(tracker, life, parent);
	else if (is_live(tracker))
		life->doubted = 0;
}

static struct life *apply_exec(struct tracker *tracker, const struct notice *notice)
{
	const struct life *before = current_life(tracker, notice->pid);
	struct life *life;

	if (!before && tracker->tracking == TRACK_FAMILIES)
		return NULL;

	life = begin_life(tracker, notice->pid, notice->time);
	life->forked = before ? before->forked : 0;
	life->parent = before ? before->parent : 0;
	life->execs = before ? before->execs + 1 : 1;
	memcpy(life->comm, notice->comm, sizeof(life->comm));
	return life;
}

/* In a recording, the first that is heard of a process may be any notice. */
static struct life *life_for(struct tracker *tracker, int32_t pid)
{
	return current_life(tracker, pid) ?: is_live(tracker) ? NULL : begin_life(tracker, pid, 0);
}

static void retire_comm(struct tracker *tracker, struct life *life, uint64_t time)
{
	struct past_comm *past;

	if (is_live(tracker) && life->past_comm_count == LIVE_PAST_COMMS) {
		life->comms_since = life->past_comms[0].until;
		life->past_comm_count--;
		memmove(life->past_comms, life->past_comms + 1,
			life->past_comm_count * sizeof(*past));
	} else {
		tracker->size += sizeof(*past);
	}

	past = APPEND(life->past_comms, life->past_comm_count);
	past->until = time;
	memcpy(past->comm, life->comm, COMM_SIZE);
}

static void apply_rename(struct tracker *tracker, const struct notice *notice)
{
	struct life *life = life_for(tracker, notice->pid);

	if (!life)
		return;

	if (*life->comm && notice->time && tracker->tracking == TRACK_OLD_RECORDING) {
		life = apply_exec(tracker, notice);
		life->space = space_share(life->earlier->space);
	} else if (!same_text(life->comm, notice->comm)) {
		retire_comm(tracker, life, notice->time);
		memcpy(life->comm, notice->comm, sizeof(life->comm));
	}
}

/* The kernel maps a program before its interpreter. */
static void guess_exe(const struct tracker *tracker, struct life *life, const char *path)
{
	if (life->exe || *path != '/' || life->doubted != NO_DOUBT)
		return;
	if (tracker->tracking == TRACK_OLD_RECORDING || !life->execs
		    ? *life->comm && after_prefix(base_name(path), life->comm)
		    : !life->space)
		life->exe = copy_text(path);
}

static bool apply_map(struct tracker *tracker, const struct notice *notice)
{
	struct life *life = life_for(tracker, notice->pid);
	bool replaced;

	if (!life)
		return false;
	if (notice->region.file)
		guess_exe(tracker, life, notice->region.file->path);

	/* A recording has no memory to check a copy against. */
	if (!is_live(tracker))
		return space_map(&life->space, &notice->region);

	tracker->size -= least(tracker->size, own_size_of(life->space));
	replaced = space_map_or_copy(&life->space, &notice->region);
	tracker->size += own_size_of(life->space);
	return replaced;
}

static void apply_loss(struct tracker *tracker, uint64_t since, uint64_t until)
{
	tracker->lost_until = most(tracker->lost_until, until);
	FOR_EACH(struct pid_row, row, &tracker->pids)
		for (struct life *life = row->newest; life; life = life->earlier)
			if (!life->ended || life->ended > since)
				life->doubted = least(life->doubted, since);
}

bool tracker_apply(struct tracker *tracker, struct notices *notices)
{
	bool replaced = false;

	notices_sort(notices);
	for (size_t i = 0; i < notices->count; i++) {
		const struct notice *notice = &notices->items[i];

		/* Every process outside our pid namespace is reported as 0. */
		if (is_live(tracker) && !notice->pid && notice->kind < NOTICE_KERNEL_MAP)
			continue;

		switch (notice->kind) {
		case NOTICE_FORK:
			apply_fork(tracker, notice);
			break;
		case NOTICE_EXEC:
			apply_exec(tracker, notice);
			break;
		case NOTICE_RENAME:
			apply_rename(tracker, notice);
			break;
		case NOTICE_MAP:
			replaced |= apply_map(tracker, notice);
			break;
		case NOTICE_KERNEL_MAP:
			replaced |= space_map(&tracker->kernel, &notice->region);
			break;
		case NOTICE_BPF:
			space_map(&tracker->kernel, &notice->region);
			break;
		case NOTICE_LOST:
			apply_loss(tracker, notice->region.since, notice->time);
			break;
		}
		if (is_live(tracker))
			tracker_make_room(tracker);
	}
	notices_clear(notices);
	return replaced;
}

/* During a gap, anything may have come and gone where the new code now is. */
static void obscure_new_code(struct life *life, const struct space *found)
{
	struct span now = { monotonic_now(), monotonic_now() };

	for (size_t i = 0; found && i < found->count; i++) {
		const struct region *new = &found->regions[i];

		if (!space_find(life->space, new->start, now))
			space_map(&life->space, &(struct region){ .start = new->start,
								  .end = new->end,
								  .since = life->doubted,
								  .certain = life->doubted });
	}
}

/* A drain holds on to lives while it scans, so no room can be made here. */
static void scan(struct tracker *tracker, int32_t pid, bool after_gap)
{
	CLEANUP(space_release) struct space *found = NULL;
	struct life *life = current_life(tracker, pid);
	char *exe;

	if (tracker->size >= TRACKER_MEMORY || (life && space_is_full(life->space)) ||
	    scanner_read_space(pid, &found, &exe) < 0)
		return;

	if (!life) {
		const struct pid_row *row = dict_get(&tracker->pids, &pid);

		life = begin_life(tracker, pid, row ? row->newest->ended : 0);
		life->doubted = 0;
	}
	tracker->size -= least(tracker->size, own_size_of(life->space));
	if (after_gap)
		obscure_new_code(life, found);
	space_resynchronize(&life->space, found, life->doubted, monotonic_now());
	tracker->size += own_size_of(life->space);
	life->doubted = NO_DOUBT;
	free(life->exe);
	life->exe = exe;
}

void tracker_scan(struct tracker *tracker, int32_t pid)
{
	scan(tracker, pid, false);

	/* Even if /proc is no help, its children and its next program can be followed. */
	if (tracker->tracking == TRACK_FAMILIES && !current_life(tracker, pid) && kill(pid, 0) == 0)
		begin_life(tracker, pid, 0)->doubted = 0;
}

static struct life *life_at(const struct tracker *tracker, int32_t pid, uint64_t time)
{
	const struct pid_row *row = dict_get(&tracker->pids, &pid);
	struct life *life = row ? row->newest : NULL;

	while (life && life->since > time && life->earlier)
		life = life->earlier;
	return life;
}

struct life *tracker_find(struct tracker *tracker, int32_t pid, uint64_t time)
{
	struct life *life = life_at(tracker, pid, time);

	/* In a recording, clocks of different CPUs may put a sample just before its fork. */
	if (!is_live(tracker))
		return life;

	if (pid && (!life || (life->ended ? life->ended < time : life->doubted != NO_DOUBT))) {
		scan(tracker, pid, time < tracker->lost_until);
		life = life_at(tracker, pid, time);
	}
	if (life)
		((struct pid_row *)dict_put(&tracker->pids, &pid))->sampled_at = time;
	return life && life->since <= time && (!life->ended || life->ended >= time) ? life : NULL;
}

char *life_comm_at(struct life *life, uint64_t time)
{
	size_t low = 0, high = life->past_comm_count;

	if (time < life->comms_since)
		return NULL;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (life->past_comms[middle].until <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low < life->past_comm_count ? life->past_comms[low].comm : life->comm;
}

const struct region *life_region(const struct life *life, uint64_t address, struct span span)
{
	return life && span.last < life->doubted ? space_find(life->space, address, span) : NULL;
}

/* No notice tells of an unmapping, so much of a full space may be gone. */
static void renew(struct life *life, int32_t pid, uint64_t time)
{
	CLEANUP(space_release) struct space *found = NULL;
	AUTO_FREE char *exe = NULL;

	if (life->ended || !space_is_full(life->space) ||
	    (life->renewed && time - life->renewed < RENEWAL_GAP))
		return;

	life->renewed = time;
	if (scanner_read_space(pid, &found, &exe) < 0 ||
	    (space_is_full(found) && life->doubted == NO_DOUBT))
		return;

	space_release(TAKE(life->space));
	space_resynchronize(&life->space, found, time, monotonic_now());
	life->doubted = NO_DOUBT;
}

/* Asking the kernel, rather than waiting for a notice, means that no exit can be missed. */
static bool sweep_pid(void *pointer, void *context)
{
	struct pid_row *row = pointer;
	uint64_t time = *(const uint64_t *)context;
	struct life **link = &row->newest;

	if (!row->newest->ended && kill(row->key, 0) < 0 && errno == ESRCH)
		row->newest->ended = monotonic_now();
	if (row->sampled_at + BUSY_TIME < time)
		row->sampled_at = 0;
	renew(row->newest, row->key, time);
	space_forget(&row->newest->space, time);

	while (*link && (!(*link)->ended || (*link)->ended >= time))
		link = &(*link)->earlier;
	free_lives(TAKE(*link));
	return row->newest != NULL;
}

void tracker_sweep(struct tracker *tracker, uint64_t time)
{
	dict_filter(&tracker->pids, sweep_pid, &time);
	tracker_make_room(tracker);
	tracker_measure(tracker);

	if (space_is_full(tracker->kernel)) {
		limit_reached(LIMIT_MAPPINGS);
		space_drop_oldest(&tracker->kernel, BPF_PREFIX,
				  tracker->kernel->count - SPACE_MAX_REGIONS / 4 * 3);
	}
}
