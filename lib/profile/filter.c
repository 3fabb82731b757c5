/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/filter.h"

#include "lib/base/parse.h"
#include "lib/profile/threads.h"

static int parse_pid(const char *text, void *field)
{
	struct filter *filter = field;
	uint64_t pid;
	int r;

	r = parse_number(text, 0, INT32_MAX, &pid);
	if (r < 0)
		return r;
	filter->pid.given = true;
	filter->pid.value = (int32_t)pid;
	return 0;
}

static int parse_build_id(const char *text, void *field)
{
	if (!*text || text[strspn(text, "0123456789abcdefABCDEF")] ||
	    strlen(text) >= BUILD_ID_TEXT_SIZE)
		return fail(-EINVAL, "'%s' is not a build id in hexadecimal", text);
	fill_text(field, OPTION_TEXT_SIZE, text);
	return 0;
}

static const char *const mode_choices[] = { "auto", "history", "callstack", "snapshot", NULL };

#define AT(field) offsetof(struct filter, field)

const struct option_spec filter_options[] = {
	{ "pid", "PID", "only this process", OPTION_CUSTOM, .parse = parse_pid, .letter = 'p' },
	{ "comm", "NAME", "only processes with this command name", OPTION_TEXT,
	  .offset = AT(comm) },
	{ "thread", "NAME", "only threads with this name, in which * stands for any text",
	  OPTION_TEXT, .offset = AT(thread) },
	{ "exe", "PATH", "only processes of this executable", OPTION_TEXT, .offset = AT(exe) },
	{ "unit", "UNIT", "only processes of this systemd unit", OPTION_TEXT, .offset = AT(unit) },
	{ "container", "ID", "only processes of this container", OPTION_TEXT,
	  .offset = AT(container) },
	{ "build-id", "ID", "only processes that were seen in this binary", OPTION_CUSTOM,
	  .offset = AT(build_id), .parse = parse_build_id },
	{ "since", "T", "from this time on: 24h, '2026-01-31 14:05', @1700000000", OPTION_TIME,
	  .offset = AT(since) },
	{ "until", "T", "up to this time", OPTION_TIME, .offset = AT(until) },
	{ "capture", "ID", "this temporary capture, instead of the continuous source",
	  OPTION_NUMBER, .offset = AT(capture), .high = INT64_MAX },
	{ "mode", "MODE", "which kind of entries, as kinds are never added", OPTION_CHOICE,
	  .offset = AT(mode), .choices = mode_choices },
	{ 0 },
};

bool filter_takes_window(const struct filter *filter, const struct window *window)
{
	if (filter->viewer && !streq(filter->viewer->boot_id, window->boot_id))
		return false;
	if (filter->capture != ANY_CAPTURE && filter->capture != window->sampling_config.capture)
		return false;
	if (filter->mode && (uint32_t)filter->mode != window->sampling_config.mode + 1)
		return false;
	if (!filter->since && !filter->until)
		return true;
	return window->start && window->end > filter->since &&
	       (!filter->until || window->start < filter->until);
}

/* The kernel keeps only the first bytes of a command's name. */
static bool comm_matches(const char *comm, const char *wanted)
{
	return strncmp(comm, wanted, COMM_SIZE - 1) == 0;
}

static bool exe_matches(const char *exe, const char *wanted)
{
	return streq(strchr(wanted, '/') ? exe : base_name(exe), wanted);
}

static bool unit_matches(const char *unit, const char *wanted)
{
	const char *rest = startswith(unit, wanted);

	return rest && (!*rest || streq(rest, ".service"));
}

static bool container_matches(const char *container, const char *wanted)
{
	return startswith(container, wanted) != NULL;
}

static bool takes(const char *wanted, const char *label, bool (*match)(const char *, const char *))
{
	return !*wanted || (label && match(label, wanted));
}

static bool may_see(const struct viewer *viewer, const struct process *process)
{
	return process->owner.uid != OWNER_NONE && process->owner.uid != OWNER_UNKNOWN &&
	       process->owner.uid == viewer->owner.uid && process->owner.gid == viewer->owner.gid &&
	       streq(process->key.boot_id, viewer->boot_id);
}

bool filter_takes_process(const struct filter *filter, const struct process *process)
{
	return (!filter->viewer || may_see(filter->viewer, process)) &&
	       (!filter->pid.given || filter->pid.value == process->key.pid) &&
	       takes(filter->comm, process->labels[LABEL_COMM], comm_matches) &&
	       takes(filter->thread, process->labels[LABEL_THREAD], thread_matches) &&
	       takes(filter->exe, process->labels[LABEL_EXE], exe_matches) &&
	       takes(filter->unit, process->labels[LABEL_UNIT], unit_matches) &&
	       takes(filter->container, process->labels[LABEL_CONTAINER], container_matches);
}

bool filter_takes_code(const struct filter *filter, const struct profile *profile,
		       const struct process *process)
{
	if (!*filter->build_id)
		return true;

	FOR_EACH(const struct mapping_key, mapping, &process->mappings) {
		const struct binary *binary;

		if (mapping->binary == NO_ROW)
			continue;
		binary = dict_row(&profile->binaries, mapping->binary);
		if (build_id_matches(binary->build_id, filter->build_id))
			return true;
	}
	return false;
}

bool filter_picks_processes(const struct filter *filter)
{
	return filter->viewer || filter->pid.given || *filter->comm || *filter->exe ||
	       *filter->thread || *filter->unit || *filter->container || *filter->build_id;
}
