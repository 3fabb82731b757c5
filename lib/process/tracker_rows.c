/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/tracker_rows.h"

#include "lib/base/limit.h"

/* A process that was sampled of late is forgotten only after idle ones a sixteenth of its size. */
#define BUSY_DISCOUNT 16

void free_process_images(struct process_image *image)
{
	while (image) {
		struct process_image *earlier = image->earlier;

		space_release(image->space);
		free(image->exe);
		free(image->past_comms);
		free(image->comms.hashes);
		free(image->cgroups.hashes);
		free(image);
		image = earlier;
	}
}

size_t process_image_size(const struct process_image *image)
{
	return sizeof(struct pid_row) + sizeof(*image) + (image->exe ? strlen(image->exe) : 0) +
	       image->past_comm_count * sizeof(struct past_comm) +
	       (image->comms.count + image->cgroups.count) * sizeof(uint64_t) +
	       (image->space ? image->space->size / image->space->references : 0);
}

void tracker_measure(struct tracker *tracker)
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
	tracker->lost_until = max(tracker->lost_until, monotonic_now());
}
