/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/merge.h"

#include "lib/profile/transfer.h"

void profile_merge(struct profile *into, const struct profile *profile, const struct filter *filter)
{
	static const struct filter everything;
	struct window window = profile->window;
	struct transfer transfer = { .into = into, .from = profile, .weight = 1 };

	filter = filter ?: &everything;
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
		struct process *sum;

		if (!filter_takes_process(filter, process) ||
		    !filter_takes_code(filter, profile, process))
			continue;
		sum = processes_put(&into->processes, &process->key);
		process_describe(sum, process);
		transfer_counts(&transfer, sum, process);
	}
	transfer_finish(&transfer);
}

void profile_merge_stacks(struct profile *into, const struct profile *profile)
{
	profile_merge(into, profile, &(struct filter){ .detail.steps = STEPS_NONE });
}

void profiles_merge(struct profiles *into, const struct profile *profile,
		    const struct filter *filter)
{
	if (!filter || filter_takes_window(filter, &profile->window))
		profile_merge(profiles_like(into, &profile->window), profile, filter);
}
