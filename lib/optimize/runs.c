/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/runs.h"

#include <math.h>

#define ROUNDING_ERROR 1e-9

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

/* Whether two names mean one event, apart from their PMUs and modifiers. */
static bool same_event(const char *name, const char *other)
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

/* A process that look-ahead found no branch in still tells, by its samples, which code ran. */
static bool has_samples(const struct process *process, const uint64_t *addresses)
{
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);

		if (leaf && addresses[leaf->place])
			return true;
	}
	return false;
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
		if (branches || (profile->window.sampling_config.looks_ahead &&
				 has_samples(process, addresses)))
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

static char *describe(const struct window *window)
{
	const struct sampling_config *config = &window->sampling_config;
	time_t start = (time_t)(window->start / SECOND);
	char date[64] = "";
	struct tm local;

	if (window->start && localtime_r(&start, &local))
		strftime(date, sizeof(date), ", from %F %T", &local);
	return xasprintf("%s on %s%s%s%s", config->source,
			 *config->event ? config->event : "an unknown event",
			 *window->host ? ", host " : "", window->host, date);
}

/* Behind a filter that is narrower than "any", adjacent entries give no range. */
static bool is_filtered(const struct sampling_config *config)
{
	AUTO_FREE char *words = xasprintf(",%s,", config->filter);

	if (strstr(words, "_tx,"))
		return true;
	return !strstr(words, ",any,") && (strstr(words, "call,") || strstr(words, ",any_ret,") ||
					   strstr(words, ",cond,") || strstr(words, ",ind_jmp,"));
}

static int check_window(const struct window *window, const struct window *first)
{
	AUTO_FREE char *name = describe(window), *first_name = describe(first);
	const struct sampling_config *config = &window->sampling_config;

	if (config->mode != MODE_HISTORY)
		return fail(-EINVAL,
			    "%s windows (%s) hold no branch history, and cannot be summed into an "
			    "optimizer's profile; --mode history leaves them out",
			    mode_names[config->mode], name);
	if (is_filtered(config))
		return fail(-EINVAL,
			    "windows with the branch filter '%s' (%s) lack the other branches, and "
			    "cannot be summed into an optimizer's profile; record with the filter "
			    "'any', or leave them out with --since or --until",
			    config->filter, name);
	if (!same_event(config->event, first->sampling_config.event))
		return fail(
			-EINVAL,
			"windows of two events cannot be summed: (%s) and (%s); --event chooses",
			first_name, name);
	return 0;
}

/* A run's period, or 0 if unknown. A timer's periods vary around the one that was asked for. */
static double period_of(const struct run *run)
{
	const struct sampling_config *config = &run->window->sampling_config;
	double slowdown = (double)sampling_config_weight(config);

	if (config->period)
		return (double)config->period * slowdown;
	if (config->frequency && same_event(config->event, "cpu-clock"))
		return (double)SECOND / (double)config->frequency * slowdown;
	return (double)counters_mean_period(&run->process->counters);
}

/*
 * The branch records of one depth. Some end early, so their mean length is measured. Weighed traces
 * of every depth go together, and with the samples that were not traced, as weights allow for both.
 */
struct records {
	struct records_key {
		uint32_t depth;
		uint16_t looks_ahead;
		uint16_t weighed;
	} key;
	uint64_t count;
	uint64_t branches;
};

static bool is_weighed(const struct process *process)
{
	FOR_EACH(const struct stack, stack, &process->stacks)
		if (stack->key.flags & STACK_WEIGHED)
			return true;
	return false;
}

static struct records *records_of(struct dict *all, const struct run *run)
{
	const struct sampling_config *config = &run->window->sampling_config;
	bool weighed = is_weighed(run->process);

	return dict_put(all, &(struct records_key){ weighed ? 0 : config->depth,
						    config->looks_ahead != 0, weighed });
}

static void count_records(struct records *records, const struct process *process)
{
	FOR_EACH(const struct stack, stack, &process->stacks) {
		const struct chain_key *leaf = process_chain(process, stack->key.frames);

		if (stack->branches ||
		    (records->key.weighed && leaf &&
		     process_place(process, leaf->place)->context == CONTEXT_USER))
			records->count += stack->samples;
		records->branches += stack->branches;
	}
}

static double mean_length(const struct records *records)
{
	if (!records->count || !records->branches)
		return (double)max(records->key.depth, 1);
	return (double)records->branches / (double)records->count;
}

/* Weighs each run by its period; or all by their frequency, if any period is unknown. */
static int weigh_by_period(struct runs *runs)
{
	bool one_config = runs->items[0].window == runs->items[runs->count - 1].window;
	bool all_known = true, all_timed = true;

	for (size_t i = 0; i < runs->count; i++) {
		runs->items[i].weight = period_of(&runs->items[i]);
		all_known &= runs->items[i].weight > 0;
		all_timed &= runs->items[i].window->sampling_config.frequency > 0;
	}

	for (size_t i = 0; i < runs->count && !all_known; i++) {
		struct run *run = &runs->items[i];

		if (!all_timed && !one_config && run->weight == 0) {
			AUTO_FREE char *name = describe(run->window);

			return fail(-EINVAL,
				    "windows whose period is unknown (%s) cannot be summed with "
				    "others",
				    name);
		}
		run->weight = (double)sampling_config_weight(&run->window->sampling_config) /
			      (all_timed ? (double)run->window->sampling_config.frequency : 1);
	}
	return 0;
}

static double count_branches(const struct run *run)
{
	double count = 0;

	FOR_EACH(const struct step, step, &run->process->steps)
		if (run->addresses[step->key.from] || run->addresses[step->key.to])
			count += run_count(run, step);
	return count;
}

/*
 * A sample stands for the events of its period, whatever the number of branches that it holds. So a
 * branch weighs its process's mean period, divided by the mean length of records of its depth. The
 * weights keep the total of all branches, and so are 1 if all were sampled alike.
 */
static int weigh(struct runs *runs)
{
	AUTO_DICT struct dict records = DICT_OF(struct records);
	struct weight_sums sums = { 0 };
	double counted = 0, weighed = 0;
	int r;

	for (size_t i = 0; i < runs->count; i++) {
		r = check_window(runs->items[i].window, runs->items[0].window);
		if (r < 0)
			return r;
		count_records(records_of(&records, &runs->items[i]), runs->items[i].process);
		weight_sums_add(&sums, runs->items[i].process);
	}
	r = weigh_by_period(runs);
	if (r < 0)
		return r;

	for (size_t i = 0; i < runs->count; i++) {
		struct run *run = &runs->items[i];

		run->weight /= mean_length(records_of(&records, run));
		run->weight_unit = (double)max(weight_sums_unit(&sums), 1);
		counted += (double)run->branches;
		weighed += count_branches(run);
	}
	for (size_t i = 0; i < runs->count; i++) {
		runs->items[i].weight *= weighed > 0 ? counted / weighed : 1;
		runs->reweighed |=
			fabs(runs->items[i].weight / runs->items[0].weight - 1) > ROUNDING_ERROR;
	}
	return 0;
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
	for (size_t i = 0; i < runs->count; i++)
		if (runs->items[i].branches)
			return weigh(runs);
	return explain_none(subject, profiles, event);
}
