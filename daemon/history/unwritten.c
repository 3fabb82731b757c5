/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/history/unwritten.h"

#include <malloc.h>

#include "lib/base/limit.h"
#include "lib/profile/merge.h"
#include "lib/profile/whole_traces.h"

#define MAX_OPEN_ROWS 200000
#define MAX_ROWS 1000000
#define MAX_CLOSED 64

/* The memory that an empty window, process or binary takes, counted in rows. */
#define FIXED_ROWS 16

/* NTP slews the date by less than this between two drains. */
#define CLOCK_TOLERANCE SECOND

static size_t count_rows(const struct unwritten *unwritten, size_t first)
{
	size_t rows = 0;

	for (size_t i = first; i < unwritten->windows.count; i++) {
		const struct profile *profile = unwritten->windows.items[i];

		rows += FIXED_ROWS;
		FOR_EACH(const struct process, process, &profile->processes)
			rows += FIXED_ROWS + process_items(process);
		FOR_EACH(const struct binary, binary, &profile->binaries)
			rows += FIXED_ROWS + binary->symbol_count;
	}
	return rows;
}

bool unwritten_is_large(const struct unwritten *unwritten)
{
	return count_rows(unwritten, unwritten->closed) >= MAX_OPEN_ROWS;
}

void unwritten_close(struct unwritten *unwritten)
{
	if (unwritten->closed >= MAX_CLOSED) {
		limit_reached(LIMIT_UNWRITTEN_WINDOWS);
		return;
	}
	while (unwritten->closed < unwritten->windows.count) {
		struct profile *profile = unwritten->windows.items[unwritten->closed++];

		whole_traces_bound(profile, traces_in_history(&profile->window));
	}
}

/* Closes the open window if the date was set, or the window would span the whole jump. */
static void close_if_date_jumped(struct unwritten *unwritten, const struct window *drained)
{
	uint64_t offset = drained->start - drained->monotonic_start;

	if (llabs((int64_t)(offset - unwritten->date_offset)) > (int64_t)CLOCK_TOLERANCE)
		unwritten_close(unwritten);
	unwritten->date_offset = offset;
}

/*
 * A sequence number is the time since boot with random low bits, because a coarse clock could give
 * two daemons the same time.
 */
static uint64_t next_sequence(uint64_t last)
{
	return (max(last, monotonic_now()) | UINT16_MAX) + 1 + draw_below(UINT16_MAX);
}

/* Sequence numbers rise in the order of writing. A merged window tells by them which it holds. */
static struct profile *find_open(struct unwritten *unwritten, const struct window *like, bool live)
{
	struct profiles *windows = &unwritten->windows;
	struct profile *profile;

	for (size_t i = unwritten->closed; i < windows->count; i++)
		if (same_sampling_config(&windows->items[i]->window.sampling_config,
					 &like->sampling_config))
			return windows->items[i];

	profile = *APPEND(windows->items, windows->count) = profile_new(like);
	unwritten->last_sequence = next_sequence(unwritten->last_sequence);
	if (live)
		profile->window.sequence = unwritten->last_sequence;
	return profile;
}

void unwritten_add(struct unwritten *unwritten, const struct profile *profile, bool live)
{
	if (live && count_rows(unwritten, 0) >= MAX_ROWS) {
		limit_reached(LIMIT_UNWRITTEN_ROWS);
		unwritten->discarded_samples += profile_totals(profile).count[COUNT_SAMPLES];
		return;
	}

	if (live)
		close_if_date_jumped(unwritten, &profile->window);
	profile_merge(find_open(unwritten, &profile->window, live), profile, NULL);
}

void unwritten_forget(struct unwritten *unwritten, size_t count)
{
	struct profiles *windows = &unwritten->windows;

	for (size_t i = 0; i < windows->count; i++) {
		if (i < count)
			profile_free(windows->items[i]);
		else
			windows->items[i - count] = windows->items[i];
	}
	windows->count -= count;
	unwritten->closed -= count;
	malloc_trim(0);
}
