/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/empty.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/json/objects.h"
#include "lib/profile/threads.h"

#define VALUES_NAMED 6

#define PART(name, field, label)                                                                   \
	{                                                                                          \
		name, offsetof(struct filter, field), sizeof(((struct filter *)0)->field), label   \
	}

/* The filters in the order they are tried. Times come early, as they keep later reads short. */
static const struct part {
	const char *option;
	size_t offset, size;
	enum label label; /* the label that the filter compares, or LABEL_COUNT */
} parts[] = {
	PART("--capture", capture, LABEL_COUNT),
	PART("--since", since, LABEL_COUNT),
	PART("--until", until, LABEL_COUNT),
	PART("--mode", mode, LABEL_COUNT),
	PART("--pid", pid, LABEL_COUNT),
	PART("--comm", comm, LABEL_COMM),
	PART("--exe", exe, LABEL_EXE),
	PART("--unit", unit, LABEL_UNIT),
	PART("--container", container, LABEL_CONTAINER),
	PART("--build-id", build_id, LABEL_COUNT),
	PART("--thread", thread, LABEL_THREAD),
};

static const char *value_in(const struct filter *filter, const struct part *part)
{
	return (const char *)filter + part->offset;
}

static bool is_given(const struct filter *filter, const struct part *part)
{
	static const struct filter none;

	return memcmp(value_in(filter, part), value_in(&none, part), part->size) != 0;
}

char *filter_options_given(const struct filter *filter)
{
	char *options = NULL;

	for (size_t i = 0; i < LENGTH(parts); i++)
		if (is_given(filter, &parts[i]))
			text_extend(&options, " and ", xstrdup(parts[i].option));
	return options;
}

static char *describe_times(const struct window *window)
{
	const time_t times[] = { (time_t)(window->start / SECOND), (time_t)(window->end / SECOND) };
	char texts[2][sizeof("2026-01-31 14:05:00")] = { 0 };
	struct tm local;

	if (!window->start)
		return xstrdup("the profile has no date");
	for (size_t i = 0; i < LENGTH(times); i++)
		if (localtime_r(&times[i], &local))
			strftime(texts[i], sizeof(texts[i]), "%F %T", &local);
	return xasprintf("there are samples from %s to %s", texts[0], texts[1]);
}

static char *describe_pid(const struct process *process)
{
	if (process_is_sum(process))
		return xstrdup("brief processes whose pids are no longer kept");
	return xasprintf("%d", process->key.pid);
}

static void add_value(char **list, struct dict *seen, const struct process *process,
		      const struct part *part)
{
	AUTO_FREE char *value = part->label == LABEL_COUNT ? describe_pid(process)
							   : xstrdup(process->labels[part->label]);
	struct digest key = digest_of(value);

	if (!value || seen->count > VALUES_NAMED || dict_find(seen, &key) != NO_ROW)
		return;
	dict_add(seen, &key);
	text_extend(list, ", ", xstrdup(seen->count > VALUES_NAMED ? "..." : value));
}

/* Lists the values that would have matched the filter, the most sampled first. */
static char *describe_values(const struct profile *profile, const struct part *part)
{
	AUTO_LISTED struct dict processes = list_processes(profile);
	AUTO_FREE char *list = NULL;
	AUTO_DICT struct dict seen = DICT_OF(struct { struct digest key; });

	FOR_EACH(const struct listed_process, listed, &processes)
		for (size_t i = 0; i < listed->thread_count; i++)
			add_value(&list, &seen, listed->threads[i], part);
	return list ? xasprintf("there are samples of %s", list)
		    : xasprintf("no process has a known %s", label_names[part->label]);
}

static char *describe_instead(const struct profile *profile, const struct part *part)
{
	if (!profile || !profile->processes.count)
		return NULL;
	if (streq(part->option, "--since") || streq(part->option, "--until"))
		return describe_times(&profile->window);
	if (part->label != LABEL_COUNT || streq(part->option, "--pid"))
		return describe_values(profile, part);
	return NULL;
}

static void blame(const struct filter *filter, const struct part *part, const char *earlier,
		  const struct profile *before)
{
	AUTO_FREE char *instead = describe_instead(before, part);
	AUTO_FREE char *value = NULL;

	if (part->size == OPTION_TEXT_SIZE)
		value = xasprintf(" '%s'", value_in(filter, part));
	else if (streq(part->option, "--pid"))
		value = xasprintf(" %d", filter->pid.value);
	log_warning("no sample matches %s%s%s%s%s%s", part->option, value ?: "",
		    earlier ? " among those that match " : "", earlier ?: "", instead ? "; " : "",
		    instead ?: "");
}

int warn_of_hidden_threads(const struct filter *filter, selection_reader *read, const void *context)
{
	AUTO_SELECTION struct selection all = { 0 };
	struct filter wider = *filter;
	uint64_t unknown = 0, pooled = 0;
	const char *pool = NULL;
	int r;

	if (!*filter->thread)
		return 0;
	*wider.thread = '\0';
	wider.detail = COUNTERS_ONLY;
	wider.detail.by_program = true;
	r = read(context, &wider, &all);
	if (r < 0)
		return r;

	FOR_EACH(const struct process, process, &all.sum->processes) {
		const char *thread = process->labels[LABEL_THREAD];

		if (!thread_may_hide(thread, filter->thread))
			continue;
		*(thread ? &pooled : &unknown) += process->counters.count[COUNT_SAMPLES];
		if (thread && (!pool || strlen(thread) > strlen(pool)))
			pool = thread;
	}
	if (unknown)
		log_warning("--thread leaves out %s samples whose thread is unknown",
			    GROUPED(unknown));
	if (pooled)
		log_warning(
			"--thread leaves out %s samples of threads that were summed under names "
			"such as '%s', which may include '%s'",
			GROUPED(pooled), pool, filter->thread);
	return 0;
}

void explain_empty_selection(const struct filter *filter, selection_reader *read,
			     const void *context, bool may_read_all)
{
	AUTO_SELECTION struct selection before = { 0 };
	AUTO_FREE char *earlier = NULL;
	struct filter partial = { .detail = COUNTERS_ONLY };

	for (const struct part *part = parts; part < parts + LENGTH(parts); part++) {
		AUTO_SELECTION struct selection after = { 0 };

		if (!is_given(filter, part))
			continue;
		if (!earlier && may_read_all && read(context, &partial, &before) < 0)
			selection_clear(&before);
		memcpy((char *)&partial + part->offset, value_in(filter, part), part->size);
		if (read(context, &partial, &after) < 0 || !after.sum->processes.count) {
			blame(filter, part, earlier, before.sum);
			return;
		}

		selection_clear(&before);
		before = after;
		after = (struct selection){ 0 };
		text_extend(&earlier, " and ", xstrdup(part->option));
	}
}
