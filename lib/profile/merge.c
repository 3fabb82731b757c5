/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/merge.h"

#include "lib/profile/threads.h"
#include "lib/profile/transfer.h"

/* Finds the processes that ran the filter's binary, in whichever of their threads. */
static struct dict find_taken(const struct profile *profile, const struct filter *filter)
{
	struct dict taken = DICT_OF(struct { struct process_id key; });

	FOR_EACH(const struct process, process, &profile->processes) {
		struct process_id id = process_with_thread(process, NULL).key;

		if (filter_takes_process(filter, process) &&
		    filter_takes_code(filter, profile, process))
			dict_add(&taken, &id);
	}
	return taken;
}

void profile_take_late_names(struct profile *into, const struct profile *profile)
{
	FOR_EACH(const struct binary, binary, &profile->binaries) {
		struct binary *own = binary->late ? dict_get(&into->binaries, &binary->key) : NULL;

		if (own)
			binary_copy_symbols(own, binary, NULL);
	}
}

static void add_late_binaries(struct dict *binaries, const struct profile *profile)
{
	FOR_EACH(const struct binary, binary, &profile->binaries)
		if (binary->late)
			((struct binary *)dict_row(binaries, binaries_add(binaries, binary)))
				->late = true;
}

void profile_merge(struct profile *into, const struct profile *profile, const struct filter *filter)
{
	static const struct filter everything;
	struct window window = profile->window;
	struct transfer transfer = { .into = into, .from = profile, .weight = 1 };
	AUTO_DICT struct dict taken = { 0 };

	filter = filter ?: &everything;
	if (*filter->build_id)
		taken = find_taken(profile, filter);
	transfer.detail = filter->detail;
	transfer.hide_kernel = filter->viewer;
	if (!into->window.sampling_config.slowdown)
		transfer.weight = sampling_config_weight(&window.sampling_config);

	if (filter_picks_processes(filter))
		window_forget_counters(&window);
	window.scaled |= transfer.weight > 1;
	window.unattributed = counters_scaled(window.unattributed, transfer.weight);
	window.traces = traces_scaled(window.traces, transfer.weight);
	window_merge(&into->window, &window);

	FOR_EACH(const struct process, process, &profile->processes) {
		struct process joined = process_with_thread(process, NULL), *sum;
		const struct process *target = filter->detail.without_threads ? &joined : process;

		if (!filter_takes_process(filter, process) ||
		    (*filter->build_id && !dict_get(&taken, &joined.key)))
			continue;
		sum = processes_put(&into->processes, &target->key);
		process_describe(sum, target);
		transfer_counts(&transfer, sum, process);
	}
	transfer_finish(&transfer);

	if (filter == &everything)
		add_late_binaries(&into->binaries, profile);
	profile_take_late_names(into, profile);
}

void profile_merge_stacks(struct profile *into, const struct profile *profile)
{
	profile_merge(into, profile,
		      &(struct filter){ .detail = { .steps = STEPS_NONE, .traces = true } });
}

void profiles_merge(struct profiles *into, const struct profile *profile,
		    const struct filter *filter)
{
	if (!filter || filter_takes_window(filter, &profile->window))
		profile_merge(profiles_like(into, &profile->window), profile, filter);
}
