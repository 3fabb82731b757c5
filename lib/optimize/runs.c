/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/runs.h"

#include "lib/optimize/weights.h"

void runs_clear(struct runs *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		free(runs->items[i].addresses);
	free(runs->items);
	*runs = (struct runs){ 0 };
}

static bool is_in_other_build(const struct profile *profile, const struct match *matches,
			      const struct process *process, uint32_t place)
{
	const struct binary *binary = profile_locate(profile, process, place).binary;
	enum kinship kinship =
		binary ? matches[dict_number(&profile->binaries, binary)].kinship : KIN_NONE;

	return kinship > KIN_NONE && kinship < KIN_LIKELY;
}

static void add_runs(struct runs *runs, const struct subject *subject,
		     const struct profile *profile)
{
	AUTO_FREE struct match *matches = match_binaries(subject, profile);

	for (uint32_t i = 0; i < profile->binaries.count; i++)
		runs->unverified |= matches[i].kinship == KIN_LIKELY;

	FOR_EACH(const struct process, process, &profile->processes) {
		AUTO_FREE uint64_t *addresses = match_places(subject, profile, matches, process);
		uint64_t branches = 0;

		FOR_EACH(const struct step, step, &process->steps)
			if (addresses[step->key.from] || addresses[step->key.to])
				branches += step->count;
			else if (is_in_other_build(profile, matches, process, step->key.from))
				runs->other_builds += step->count;
		if (branches)
			*APPEND(runs->items, runs->count) =
				(struct run){ &profile->window, process, TAKE(addresses), branches,
					      1 };
	}
}

static int explain_none(const struct subject *subject, const struct profiles *profiles,
			const char *event)
{
	const char *source = NULL;
	bool has_event = !*event;

	for (size_t i = 0; i < profiles->count; i++) {
		const struct sampling_config *sampling_config =
			&profiles->items[i]->window.sampling_config;

		if (profile_totals(profiles->items[i]).count[COUNT_BRANCHES]) {
			source = sampling_config->source;
			has_event |= same_event(sampling_config->event, event);
		}
	}

	if (!source)
		return fail(-ENODATA, "this profile has no branches, only stacks; record with "
				      "--source hardware or lookahead");
	if (!has_event)
		return fail(-ENODATA, "no window with branches was sampled on the event '%s'",
			    event);
	if (subject->kernel_text)
		return fail(-ENODATA,
			    "this profile has no branches in %s; a kernel's need the source "
			    "hardware, without --user",
			    subject->path);
	return fail(-ENODATA,
		    "this profile has no branches in %s, which appears only in stacks; "
		    "profile it under load, or for longer",
		    subject->path);
}

int runs_find(struct runs *runs, const struct subject *subject, const struct profiles *profiles,
	      const char *event)
{
	int r = match_require(subject, profiles);

	if (r < 0)
		return r;

	for (size_t i = 0; i < profiles->count; i++)
		if (!*event || same_event(profiles->items[i]->window.sampling_config.event, event))
			add_runs(runs, subject, profiles->items[i]);
	return runs->count ? runs_weigh(runs) : explain_none(subject, profiles, event);
}
