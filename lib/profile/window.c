/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/window.h"

const char *const mode_names[MODE_COUNT + 1] = {
	[MODE_HISTORY] = "history",
	[MODE_CALL_STACK] = "callstack",
	[MODE_SNAPSHOT] = "snapshot",
};

const struct described loss_kinds[LOSS_COUNT] = {
	[LOSS_KERNEL_ESTIMATE] = { "kernel_samples_estimate",
				   "samples that the kernel dropped before BPF ran (an estimate)" },
	[LOSS_RECORDED] = { "recorder_lost", "records that perf lost while it recorded" },
	[LOSS_MALFORMED] = { "malformed_records", "records of the recording that made no sense" },
	[LOSS_SIDE_BAND] = { "side_band_records", "lost notices of forks, execs and mappings" },
	[LOSS_THROTTLED] = { "throttles", "times that the kernel held sampling back" },
	[LOSS_UNFOLLOWED] = { "unfollowed_processes",
			      "children that were not sampled, as the process tree was full" },
	[LOSS_UNREAD_BINARIES] = { "unread_binaries",
				   "times that reading a binary's names crashed or stalled" },
};

#define KEEP_IF_SAME(into, other, field)                                                           \
	do {                                                                                       \
		if (memcmp(&(into)->field, &(other)->field, sizeof((into)->field)) != 0)           \
			memset(&(into)->field, 0, sizeof((into)->field));                          \
	} while (0)

/* Every profile names its source, so a sum names them all. */
static void merge_source(struct recipe *into, const struct recipe *recipe)
{
	AUTO_FREE char *both = format_text("%s+%s", into->source, recipe->source);

	if (!strstr(into->source, recipe->source))
		fill_text(into->source, sizeof(into->source), both);
}

static void merge_recipe(struct recipe *into, const struct recipe *recipe)
{
	merge_source(into, recipe);
	KEEP_IF_SAME(into, recipe, event);
	KEEP_IF_SAME(into, recipe, filter);
	KEEP_IF_SAME(into, recipe, cpu_model);
	KEEP_IF_SAME(into, recipe, frequency);
	KEEP_IF_SAME(into, recipe, period);
	into->depth = most(into->depth, recipe->depth);
	into->callers = most(into->callers, recipe->callers);
	into->predicted |= recipe->predicted;
}

void window_merge(struct window *into, const struct window *window)
{
	/* The events of one recording ran side by side. */
	bool concurrent = same_text(into->boot_id, window->boot_id) &&
			  into->start == window->start && into->end == window->end &&
			  into->duration == window->duration;

	merge_recipe(&into->recipe, &window->recipe);
	KEEP_IF_SAME(into, window, host);
	KEEP_IF_SAME(into, window, boot_id);
	if (*window->reason)
		fill_text(into->reason, sizeof(into->reason), window->reason);

	if (window->start && (!into->start || window->start < into->start))
		into->start = window->start;
	into->end = most(into->end, window->end);
	into->duration += concurrent ? 0 : window->duration;

	books_add(&into->unattributed, &window->unattributed);
	for (size_t i = 0; i < LOSS_COUNT; i++)
		into->losses[i] += window->losses[i];
}

void window_forget_counters(struct window *window)
{
	window->unattributed = (struct books){ 0 };
	memset(window->losses, 0, sizeof(window->losses));
}
