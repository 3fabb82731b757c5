/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/exclusion_status.h"

#include <dirent.h>
#include <fcntl.h>

#include "daemon/daemon.h"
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
		walk->matches[walk->count++] = (struct matches){ key, &list->entries[i] };
}

static void walk_init(struct walk *walk, const struct daemon *daemon)
{
	walk->count = 0;
	add_entries(walk, "exclude_cgroups", &daemon->config.target.excluded.cgroups);
	add_entries(walk, "exclude_units", &daemon->config.target.excluded.units);
}

static void judge(struct matches *matches, int fd, const char *path, int depth)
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
			judge(&walk->matches[k], child, child_path, depth);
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

static int run_walk(void *daemon, struct buffer *result)
{
	AUTO_CLOSE int root = cgroup_open("/");
	AUTO_JSON json *list = NULL;
	struct walk walk;

	if (root < 0)
		return root;

	walk_init(&walk, daemon);
	visit_children(&walk, root, "", 1);
	list = describe(&walk, true);
	put_text(result, json_line(list));
	return 0;
}

/* If the walk has failed, the entries are still listed. */
static json *list_entries(const struct daemon *daemon)
{
	struct walk walk;

	walk_init(&walk, daemon);
	return describe(&walk, false);
}

static void on_walked(int result, const struct buffer *bytes, void *context)
{
	struct daemon *daemon = context;
	struct exclusion_status *status = &daemon->exclusion_status;
	AUTO_JSON json *list =
		result < 0 ? list_entries(daemon) : json_tokener_parse((const char *)bytes->data);

	for (size_t i = 0; i < status->waiting_count; i++) {
		struct call *call = status->waiting[i];

		json_set(call->unsent_status, "exclusions", json_object_get(list));
		call_reply(call, TAKE(call->unsent_status), false);
		call->answered(call);
	}
	exclusion_status_clear(status);
}

static int start_walk(struct daemon *daemon)
{
	struct background *walk = &daemon->exclusion_status.walk;

	if (background_is_running(walk))
		return 0;
	*walk = (struct background){ "listing the cgroups", WALK_PATIENCE, run_walk, on_walked,
				     daemon };
	return background_start(walk, daemon->loop);
}

void exclusion_status_reply(struct call *call, json *status)
{
	struct daemon *daemon = call->daemon;
	const struct exclusion_settings *excluded = &daemon->config.target.excluded;
	struct exclusion_status *shared = &daemon->exclusion_status;

	if (call->peer.privileged && daemon->collector &&
	    excluded->cgroups.count + excluded->units.count > 0) {
		if (start_walk(daemon) >= 0) {
			call->unsent_status = status;
			*APPEND(shared->waiting, shared->waiting_count) = call;
			return;
		}
		json_set(status, "exclusions", list_entries(daemon));
	}
	call_reply(call, status, false);
}

void exclusion_status_abandon(struct call *call)
{
	struct exclusion_status *status = &call->daemon->exclusion_status;
	size_t kept = 0;

	json_object_put(TAKE(call->unsent_status));
	for (size_t i = 0; i < status->waiting_count; i++)
		if (status->waiting[i] != call)
			status->waiting[kept++] = status->waiting[i];
	status->waiting_count = kept;
}

void exclusion_status_clear(struct exclusion_status *status)
{
	background_cancel(&status->walk);
	free_pointer(&status->waiting);
	status->waiting_count = 0;
}
