/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/runs.h"

static const char *const synonyms[][2] = {
	{ "cpu-cycles", "cycles" },
	{ "task-clock", "cpu-clock" },
	{ "branch-instructions", "branches" },
};

/* Strips an event's PMU and modifiers: "cpu_core/cycles/ppp" and "cycles:u" are both "cycles". */
static char *plain_event(const char *name)
{
	const char *slash = strchr(name, '/');
	char *plain = slash ? must(strndup(slash + 1, strcspn(slash + 1, "/"))) : xstrdup(name);
	char *colon = strrchr(plain, ':');

	if (colon && !colon[1 + strspn(colon + 1, "ukhpPGHISDWe")])
		*colon = '\0';
	for (size_t i = 0; i < LENGTH(synonyms); i++)
		if (streq(plain, synonyms[i][0]))
			replace_text(&plain, synonyms[i][1]);
	return plain;
}

bool same_event(const char *name, const char *other)
{
	AUTO_FREE char *a = plain_event(name), *b = plain_event(other);

	return streq(a, b);
}

void runs_clear(struct runs *runs)
{
	for (size_t i = 0; i < runs->count; i++)
		free(runs->items[i].addresses);
	free(runs->items);
	*runs = (struct runs){ 0 };
}

static bool is_in_other_build(const struct profile *profile, const struct binary_match *matches,
			      const struct process *process, uint32_t place)
{
	const struct binary *binary = profile_locate(profile, process, place).binary;
	enum resemblance resemblance =
		binary ? matches[dict_number(&profile->binaries, binary)].resemblance
		       : BINARY_UNRELATED;

	return resemblance > BINARY_UNRELATED && resemblance < BINARY_LIKELY_SAME;
}

static void add_runs(struct runs *runs, const struct subject *subject,
		     const struct profile *profile)
{
	AUTO_FREE struct binary_match *matches = match_binaries(subject, profile);

	for (uint32_t i = 0; i < profile->binaries.count; i++)
		runs->unverified |= matches[i].resemblance == BINARY_LIKELY_SAME;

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
					      .weight = 1 };
	}
}

static int explain_none(const struct subject *subject, const struct profiles *profiles,
			const char *event)
{
	const char *source = NULL;
	bool has_event = !*event;

	for (size_t i = 0; i < profiles->count; i++) {
		const struct sampling_config *config = &profiles->items[i]->window.sampling_config;

		if (profile_totals(profiles->items[i]).count[COUNT_BRANCHES]) {
			source = config->source;
			has_event |= same_event(config->event, event);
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
	return runs->count ? 0 : explain_none(subject, profiles, event);
}
