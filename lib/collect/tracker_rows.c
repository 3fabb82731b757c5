/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/tracker_rows.h"

#include "lib/base/limit.h"

/* A process that was sampled of late is forgotten only after idle ones a sixteenth of its size. */
#define BUSY_DISCOUNT 16

void free_lives(struct life *life)
{
	while (life) {
		struct life *earlier = life->earlier;

		space_release(life->space);
		free(life->exe);
		free(life->past_comms);
		free(life->comms.hashes);
		free(life->cgroups.hashes);
		free(life);
		life = earlier;
	}
}

size_t life_size(const struct life *life)
{
	return sizeof(struct pid_row) + sizeof(*life) + (life->exe ? strlen(life->exe) : 0) +
	       life->past_comm_count * sizeof(struct past_comm) +
	       (life->comms.count + life->cgroups.count) * sizeof(uint64_t) +
	       (life->space ? life->space->size / life->space->references : 0);
}

void tracker_measure(struct tracker *tracker)
{
	tracker->size = 0;
	FOR_EACH(struct pid_row, row, &tracker->pids) {
		row->size = 0;
		for (const struct life *life = row->newest; life; life = life->earlier)
			row->size += life_size(life);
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
		free_lives(row->newest);
		return false;
	}
	*room -= row->size;
	return true;
}

/* The largest go first, so one process cannot push out many. If sampled, they are read again. */
void tracker_make_room(struct tracker *tracker)
{
	size_t room = TRACKER_MEMORY - TRACKER_MEMORY / 4;

	if (tracker->size < TRACKER_MEMORY)
		return;

	limit_reached(LIMIT_TRACKER_MEMORY);
	tracker_measure(tracker);
	dict_sort(&tracker->pids, burden_order);
	dict_filter(&tracker->pids, still_fits, &room);
	tracker_measure(tracker);
	tracker->lost_until = most(tracker->lost_until, monotonic_now());
}
