/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/weights.h"

#include <math.h>
#include <time.h>

#define ROUNDING_ERROR 1e-9

static const char *const synonyms[][2] = {
	{ "cpu-cycles", "cycles" },
	{ "task-clock", "cpu-clock" },
	{ "branch-instructions", "branches" },
};

/* "cpu_core/cycles/ppp" and "cycles:u" are both "cycles". */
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

static char *describe(const struct window *window)
{
	const struct sampling_config *sampling_config = &window->sampling_config;
	time_t start = (time_t)(window->start / SECOND);
	char date[64] = "";
	struct tm local;

	if (window->start && localtime_r(&start, &local))
		strftime(date, sizeof(date), ", from %F %T", &local);
	return xasprintf("%s on %s%s%s%s", sampling_config->source,
			 *sampling_config->event ? sampling_config->event : "an unknown event",
			 *window->host ? ", host " : "", window->host, date);
}

/* Behind a filter that is narrower than "any", adjacent entries give no range. */
static bool is_filtered(const struct sampling_config *sampling_config)
{
	AUTO_FREE char *words = xasprintf(",%s,", sampling_config->filter);

	if (strstr(words, "_tx,"))
		return true;
	return !strstr(words, ",any,") && (strstr(words, "call,") || strstr(words, ",any_ret,") ||
					   strstr(words, ",cond,") || strstr(words, ",ind_jmp,"));
}

static int check_window(const struct window *window, const struct window *first)
{
	AUTO_FREE char *name = describe(window), *first_name = describe(first);
	const struct sampling_config *sampling_config = &window->sampling_config;

	if (sampling_config->mode != MODE_HISTORY)
		return fail(-EINVAL,
			    "%s windows (%s) hold no branch history, and cannot be summed into an "
			    "optimizer's profile; --mode history leaves them out",
			    mode_names[sampling_config->mode], name);
	if (is_filtered(sampling_config))
		return fail(-EINVAL,
			    "windows with the branch filter '%s' (%s) lack the other branches, and "
			    "cannot be summed into an optimizer's profile; record with the filter "
			    "'any', or leave them out with --since or --until",
			    sampling_config->filter, name);
	if (!same_event(sampling_config->event, first->sampling_config.event))
		return fail(
			-EINVAL,
			"windows of two events cannot be summed: (%s) and (%s); --event chooses",
			first_name, name);
	return 0;
}

/* A timer's periods are drawn around the one that was asked for. 0 is unknown. */
static double period_of(const struct run *run)
{
	const struct sampling_config *sampling_config = &run->window->sampling_config;
	double slowdown = (double)sampling_config_weight(sampling_config);

	if (sampling_config->period)
		return (double)sampling_config->period * slowdown;
	if (sampling_config->frequency && same_event(sampling_config->event, "cpu-clock"))
		return (double)SECOND / (double)sampling_config->frequency * slowdown;
	return (double)counters_mean_period(&run->process->counters);
}

/* Records that end early make a deep window hold less than its depth promises. */
struct records {
	struct records_key {
		uint32_t depth;
		uint32_t predicted;
	} key;
	uint64_t count;
	uint64_t branches;
};

static struct records *records_of(struct dict *all, const struct run *run)
{
	const struct sampling_config *sampling_config = &run->window->sampling_config;

	return dict_put(
		all, &(struct records_key){ sampling_config->depth, sampling_config->predicted });
}

static void count_records(struct records *records, const struct process *process)
{
	FOR_EACH(const struct stack, stack, &process->stacks) {
		records->count += stack->branches ? stack->samples : 0;
		records->branches += stack->branches;
	}
}

static double mean_length(const struct records *records)
{
	if (!records->count)
		return (double)max(records->key.depth, 1);
	return (double)records->branches / (double)records->count;
}

/* If one period is unknown, only time can compare the runs. */
static int weigh_by_period(struct runs *runs)
{
	bool one_sampling_config = runs->items[0].window == runs->items[runs->count - 1].window;
	bool all_known = true, all_timed = true;

	for (size_t i = 0; i < runs->count; i++) {
		runs->items[i].weight = period_of(&runs->items[i]);
		all_known &= runs->items[i].weight > 0;
		all_timed &= runs->items[i].window->sampling_config.frequency > 0;
	}

	for (size_t i = 0; i < runs->count && !all_known; i++) {
		struct run *run = &runs->items[i];

		if (!all_timed && !one_sampling_config && run->weight == 0) {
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

int runs_weigh(struct runs *runs)
{
	AUTO_DICT struct dict records = DICT_OF(struct records);
	double counted = 0, weighed = 0;
	int r = 0;

	for (size_t i = 0; i < runs->count && r >= 0; i++) {
		r = check_window(runs->items[i].window, runs->items[0].window);
		count_records(records_of(&records, &runs->items[i]), runs->items[i].process);
	}
	r = r ?: weigh_by_period(runs);
	if (r < 0)
		return r;

	for (size_t i = 0; i < runs->count; i++) {
		struct run *run = &runs->items[i];

		run->weight /= mean_length(records_of(&records, run));
		counted += (double)run->branches;
		weighed += (double)run->branches * run->weight;
	}
	for (size_t i = 0; i < runs->count; i++) {
		runs->items[i].weight *= counted / weighed;
		runs->reweighed |= fabs(runs->items[i].weight - 1) > ROUNDING_ERROR;
	}
	return 0;
}
