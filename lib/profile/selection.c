/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/selection.h"

#include "lib/profile/merge.h"
#include "lib/profile/views.h"

enum mode profiles_usual_mode(const struct profiles *profiles)
{
	enum mode with_entries = MODE_COUNT, any = MODE_COUNT;

	for (size_t i = 0; i < profiles->count; i++) {
		enum mode mode = profiles->items[i]->window.sampling_config.mode;

		any = min(any, mode);
		if (profile_totals(profiles->items[i]).count[COUNT_ENTRIES])
			with_entries = min(with_entries, mode);
	}
	if (with_entries != MODE_COUNT)
		return with_entries;
	return any != MODE_COUNT ? any : MODE_HISTORY;
}

/* Whether the profile is summed under this mode. Stacks without branches suit call stacks too. */
static bool belongs_to(const struct profile *profile, enum mode mode)
{
	return profile->window.sampling_config.mode == mode ||
	       (mode == MODE_CALL_STACK && !profile_totals(profile).count[COUNT_ENTRIES]);
}

static void count_taken(struct selection *selection, enum mode mode)
{
	selection->samples_taken = selection->burst_weight = 0;
	selection->weight = 1;
	for (size_t i = 0; i < selection->parts.count; i++) {
		const struct profile *part = selection->parts.items[i];
		const struct sampling_config *config = &part->window.sampling_config;
		uint64_t samples = profile_totals(part).count[COUNT_SAMPLES];

		if (!samples || !belongs_to(part, mode))
			continue;
		selection->samples_taken += samples;
		selection->weight = max(selection->weight, sampling_config_weight(config));
		selection->burst_weight =
			max(selection->burst_weight,
			    (config->frequency * config->burst_interval + SECOND - 1) / SECOND);
	}
}

static void sum_parts(struct selection *selection)
{
	const struct profiles *parts = &selection->parts;
	enum mode mode = profiles_usual_mode(parts);
	struct profile *sum = NULL;

	count_taken(selection, mode);
	if (parts->count == 1 && !parts->items[0]->window.sampling_config.slowdown) {
		selection->sum = parts->items[0];
		return;
	}

	for (size_t i = 0; i < parts->count; i++) {
		if (!belongs_to(parts->items[i], mode)) {
			selection->left_out += profile_totals(parts->items[i]).count[COUNT_SAMPLES];
			continue;
		}
		sum = sum ?: profile_new(&parts->items[i]->window);
		sum->window.sampling_config.slowdown = 0;
		profile_merge(sum, parts->items[i], NULL);
		sum->window.sampling_config.mode = mode;
	}
	selection->sum = sum ?: profile_new(&(struct window){ 0 });
}

/* Windows of one configuration are one part, even if only the later ones have weights. */
static struct counters count_unweighed(const struct profile *part)
{
	struct counters counters = { 0 };

	FOR_EACH(const struct process, process, &part->processes) {
		FOR_EACH(const struct stack, stack, &process->stacks) {
			if (stack->key.flags & STACK_WEIGHED)
				continue;
			counters.count[COUNT_SAMPLES] += stack->samples;
			counters.count[COUNT_BRANCHES] += stack->branches;
		}
	}
	return counters;
}

/*
 * Where some parts have no weights, the unit is such that a sample stands for as many branches in
 * either kind. Their raw counts would not do, as look-ahead traces only some of its samples.
 */
static uint64_t find_weight_unit(const struct selection *selection)
{
	struct weight_sums weighed = { 0 };
	double weighed_samples = 0, other_samples = 0, other_branches = 0;

	for (size_t i = 0; i < selection->parts.count; i++) {
		const struct profile *part = selection->parts.items[i];
		struct counters totals = profile_totals(part), other;
		double scale = (double)sampling_config_weight(&part->window.sampling_config);
		struct weight_sums own = { 0 };

		if (!belongs_to(part, selection->sum->window.sampling_config.mode))
			continue;
		FOR_EACH(const struct process, process, &part->processes)
			weight_sums_add(&own, process);
		weighed.weight += scale * own.weight;
		weighed.count += scale * own.count;
		other = own.count > 0 ? count_unweighed(part) : totals;
		weighed_samples += scale * ((double)totals.count[COUNT_SAMPLES] -
					    (double)other.count[COUNT_SAMPLES]);
		if (other.count[COUNT_BRANCHES]) {
			other_samples += scale * (double)other.count[COUNT_SAMPLES];
			other_branches += scale * (double)other.count[COUNT_BRANCHES];
		}
	}
	if (weighed_samples > 0 && other_samples > 0)
		weighed.count = weighed_samples * other_branches / other_samples;
	return weight_sums_unit(&weighed);
}

void selection_sum(struct selection *selection)
{
	sum_parts(selection);
	if (selection->sum->window.sampling_config.looks_ahead)
		selection->sum->weight_unit = find_weight_unit(selection);
}

void selection_clear(struct selection *selection)
{
	if (!selection->parts.count || selection->sum != selection->parts.items[0])
		profile_free(selection->sum);
	profiles_clear(&selection->parts);
	*selection = (struct selection){ 0 };
}
