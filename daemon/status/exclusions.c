/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/status/exclusions.h"

#include <dirent.h>

#include "lib/process/cgroups.h"

#define WALK_PATIENCE (10 * SECOND)
#define PATHS_LISTED 8

struct matches {
	const char *key;
	const struct exclusion_entry *entry;
	uint64_t processes;
	uint64_t cgroup_count;
	char *paths[PATHS_LISTED];
	int inside; /* the depth of the match that the walk is within, or 0 */
};

struct walk {
	struct matches matches[2 * EXCLUSION_MAX_ENTRIES];
	size_t count;
};

static void add_entries(struct walk *walk, const char *key, const struct exclusion_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		walk->matches[walk->count++] =
			(struct matches){ .key = key, .entry = &list->entries[i] };
}

static struct walk walk_of(const struct exclusion_status *status)
{
	struct walk walk = { .count = 0 };

	add_entries(&walk, "exclude_cgroups", &status->excluded->cgroups);
	add_entries(&walk, "exclude_units", &status->excluded->units);
	return walk;
}

static void match_cgroup(struct matches *matches, int fd, const char *path, int depth)
{
	struct pid_list list = { 0 };

	if (matches->inside && depth > matches->inside)
		return;
	matches->inside = exclusion_entry_matches(matches->entry, path) ? depth : 0;
	if (!matches->inside)
		return;

	cgroup_list(fd, &list);
	matches->processes += list.count;
	free(list.pids);
	if (matches->cgroup_count < PATHS_LISTED)
		matches->paths[matches->cgroup_count] = xstrdup(path);
	matches->cgroup_count++;
}

static int is_cgroup(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than EXCLUSION_MAX_DEPTH */
static void visit_children(struct walk *walk, int fd, const char *path, int depth)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(fd, ".", &entries, is_cgroup, alphasort);

	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FREE char *child_path = xasprintf("%s/%s", path, entry->d_name);
		AUTO_CLOSE int child =
			openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (child < 0)
			continue;
		for (size_t k = 0; k < walk->count; k++)
			match_cgroup(&walk->matches[k], child, child_path, depth);
		if (depth < EXCLUSION_MAX_DEPTH)
			visit_children(walk, child, child_path, depth + 1);
	}
}

static void add_matches(json *item, struct matches *matches)
{
	json *paths;

	json_set_number(item, "processes", matches->processes);
	json_set_number(item, "cgroup_count", matches->cgroup_count);
	paths = json_set(item, "cgroups", json_new_list());
	for (size_t i = 0; i < min(matches->cgroup_count, PATHS_LISTED); i++) {
		json_append(paths, json_new_text(matches->paths[i]));
		free_pointer(&matches->paths[i]);
	}
}

/* Lists the entries, and what they match unless the walk has failed. */
static json *describe(struct walk *walk, bool walked)
{
	json *list = json_new_list();

	for (size_t i = 0; i < walk->count; i++) {
		json *item = json_append(list, json_new());

		json_set_text(item, "key", walk->matches[i].key);
		json_set_text(item, "entry", walk->matches[i].entry->text);
		if (walked)
			add_matches(item, &walk->matches[i]);
	}
	return list;
}

static int run_walk(void *status, struct buffer *result)
{
	AUTO_CLOSE int root = cgroup_open("/");
	AUTO_JSON json *list = NULL;
	struct walk walk = walk_of(status);

	if (root < 0)
		return root;
	visit_children(&walk, root, "", 1);
	list = describe(&walk, true);
	put_text(result, json_line(list));
	return 0;
}

static void on_walked(void *context, int result, struct buffer *bytes)
{
	struct exclusion_status *status = context;
	struct walk unwalked = walk_of(status);
	AUTO_JSON json *list = result < 0 ? describe(&unwalked, false)
					  : json_tokener_parse((const char *)bytes->data);

	for (size_t i = 0; i < status->waiter_count; i++)
		status->waiters[i].answer(json_object_get(list), status->waiters[i].context);
	exclusion_status_clear(status);
}

void exclusion_status_ask(struct exclusion_status *status, exclusions_callback *answer,
			  void *context)
{
	int r;

	*APPEND(status->waiters, status->waiter_count) =
		(struct exclusions_waiter){ answer, context };
	if (job_is_running(&status->walk))
		return;

	status->walk = (struct job){
		.what = "listing the cgroups",
		.loop = status->loop,
		.timeout = WALK_PATIENCE,
		.done = on_walked,
		.context = status,
	};
	r = job_start_answer(&status->walk, run_walk, status);
	if (r < 0)
		on_walked(status, r, NULL);
}

void exclusion_status_cancel(struct exclusion_status *status, const void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < status->waiter_count; i++)
		if (status->waiters[i].context != context)
			status->waiters[kept++] = status->waiters[i];
	status->waiter_count = kept;
}

void exclusion_status_clear(struct exclusion_status *status)
{
	job_cancel(&status->walk);
	free_pointer(&status->waiters);
	status->waiter_count = 0;
}
