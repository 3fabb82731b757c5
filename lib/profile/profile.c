/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/profile.h"

struct profile *profile_new(const struct window *like)
{
	struct profile *profile = NEW(struct profile);

	profile->window = *like;
	profile->window.start = profile->window.end = profile->window.duration = 0;
	window_forget_counters(&profile->window);
	profile->binaries = DICT_OF(struct binary);
	profile->processes = DICT_OF(struct process);
	profile->jit_dumps = DICT_OF(struct jit_dump);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	FOR_EACH(struct binary, binary, &profile->binaries)
		binary_clear(binary);
	FOR_EACH(struct process, process, &profile->processes)
		process_clear(process);
	FOR_EACH(struct jit_dump, dump, &profile->jit_dumps) {
		free(dump->path);
		dict_clear(&dump->times);
	}
	dict_clear(&profile->jit_dumps);
	dict_clear(&profile->binaries);
	dict_clear(&profile->processes);
	free(profile);
}

struct counters profile_totals(const struct profile *profile)
{
	struct counters totals = profile->window.unattributed;

	FOR_EACH(const struct process, process, &profile->processes)
		counters_add(&totals, &process->counters);
	return totals;
}

struct location profile_locate(const struct profile *profile, const struct process *process,
			       uint32_t place)
{
	struct location location = profile_locate_in_file(profile, process, place);

	if (location.binary)
		location.symbol =
			binary_symbol_at(location.binary, location_named_offset(&location));
	return location;
}

void profile_relocate(const struct profile *profile, const struct process *process, uint32_t place,
		      struct location *location)
{
	const struct binary *binary = location->binary;
	const struct symbol *symbol = location->symbol;

	*location = profile_locate_in_file(profile, process, place);
	if (location->binary)
		location->symbol =
			binary_symbol_near(location->binary, location_named_offset(location),
					   location->binary == binary ? symbol : NULL);
}

void profiles_clear(struct profiles *profiles)
{
	for (size_t i = 0; i < profiles->count; i++)
		profile_free(profiles->items[i]);
	free(profiles->items);
	*profiles = (struct profiles){ 0 };
}

struct profile *profiles_like(struct profiles *profiles, const struct window *window)
{
	for (size_t i = 0; i < profiles->count; i++) {
		struct profile *profile = profiles->items[i];

		if (same_sampling_config(&profile->window.sampling_config,
					 &window->sampling_config))
			return profile;
	}
	return *APPEND(profiles->items, profiles->count) = profile_new(window);
}
