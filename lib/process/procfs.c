/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/procfs.h"

#include <dirent.h>
#include <sys/sysmacros.h>

#include "lib/base/files.h"
#include "lib/process/side_band_event.h"

/* The numbers of fields in /proc/PID/stat, counting from 1. */
#define FIELD_NAME 2
#define FIELD_START_TIME 22

DEFINE_CLEANUP(DIR *, closedir);

/* Whether /proc is of our pid namespace. In another's, the same numbers mean other processes. */
static bool shows_our_pids(void)
{
	static _Atomic int known = -1;

	if (known < 0) {
		AUTO_FREE char *self = read_link("/proc/self");

		known = self && strtol(self, NULL, 10) == getpid();
	}
	return known;
}

void pid_list_clear(struct pid_list *list)
{
	free(list->pids);
	*list = (struct pid_list){ 0 };
}

static void list_numbers(const char *directory, struct pid_list *list)
{
	CLEANUP(closedir) DIR *entries = opendir(directory);

	for (struct dirent *entry; entries && (entry = readdir(entries));)
		if (isdigit((unsigned char)*entry->d_name))
			*APPEND(list->pids, list->count) = strtol(entry->d_name, NULL, 10);
}

void procfs_list_all(struct pid_list *list)
{
	list_numbers("/proc", list);
}

void procfs_list_threads(int32_t pid, struct pid_list *list)
{
	AUTO_FREE char *tasks = xasprintf("/proc/%d/task", pid);

	list_numbers(tasks, list);
}

/*
 * Parses "start-end rwxp offset major:minor inode name". `before` is the previous line's mapping,
 * with a reference to its file unless it is writable. Anonymous code right after that mapping may
 * be a copy of the file's next part.
 */
static void parse_mapping(char *line, struct region *before, struct space **space)
{
	struct region region = { .start = strtoull(line, &line, 16) };
	unsigned int major, minor;
	const char *rights;
	uint64_t inode;

	region.end = strtoull(line + 1, &line, 16);
	rights = line;
	if (strnlen(rights, strlen(" rwxp")) < strlen(" rwxp"))
		return;

	region.offset = strtoull(line + strlen(" rwxp"), &line, 16);
	major = strtoul(line, &line, 16);
	minor = strtoul(line + 1, &line, 16);
	inode = strtoull(line, &line, 10);

	region.file = mapped_file_named(line + strspn(line, " "));
	if (region.file) {
		region.file->device = makedev(major, minor);
		region.file->inode = inode;
	} else if (before->file && before->file->inode && before->end == region.start) {
		region.original = before->file;
		region.offset = before->offset + (before->end - before->start);
	}
	if (rights[strlen(" rw")] == 'x')
		space_map_bounded(space, &region);

	if (rights[strlen(" r")] == 'w')
		mapped_file_release(TAKE(region.file));
	mapped_file_release(before->file);
	*before = region;
}

static char *directory_if_live(int32_t thread)
{
	AUTO_FREE char *root = read_link("/proc/%d/root", thread);

	return root ? xasprintf("/proc/%d", thread) : NULL;
}

/* Falls back on the threads, which have directories in /proc too, though it does not list them. */
char *procfs_live_directory(int32_t pid)
{
	AUTO_PID_LIST struct pid_list threads = { 0 };
	char *directory;

	if (!shows_our_pids())
		return NULL;

	directory = directory_if_live(pid);
	if (!directory)
		procfs_list_threads(pid, &threads);
	for (size_t i = 0; i < threads.count && !directory; i++)
		directory = directory_if_live(threads.pids[i]);
	return directory;
}

int procfs_read_space(int32_t pid, struct space **space, char **exe)
{
	AUTO_FREE char *directory = procfs_live_directory(pid);
	AUTO_FREE char *maps = directory ? read_text("%s/maps", directory) : NULL;
	AUTO_FREE char *link = directory ? read_link("%s/exe", directory) : NULL;
	CLEANUP(mapped_file_release) struct mapped_file *file = mapped_file_named(link ?: "");
	struct region before = { 0 };

	if (!maps || !*maps)
		return -ESRCH;

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
		parse_mapping(line, &before, space);
	mapped_file_release(before.file);
	*exe = file ? xstrdup(file->path) : NULL;
	return 0;
}

/* Lists the numbers on the line of /proc/PID/status that begins with `key`. */
static void list_status(const char *status, const char *key, struct pid_list *list)
{
	const char *line = status ? strstr(status, key) : NULL;
	char *next = line ? (char *)line + strlen(key) : NULL;

	while (next && isdigit((unsigned char)next[strspn(next, " \t")]))
		*APPEND(list->pids, list->count) = (int32_t)strtoul(next, &next, 10);
}

int procfs_in_group(int32_t pid, uint32_t uid, uint32_t gid)
{
	AUTO_FREE char *status = shows_our_pids() ? read_text("/proc/%d/status", pid) : NULL;
	AUTO_PID_LIST struct pid_list users = { 0 }, groups = { 0 };

	list_status(status, "\nUid:", &users);
	list_status(status, "\nGroups:", &groups);
	if (users.count < 2 || (uint32_t)users.pids[1] != uid)
		return -ESRCH;
	for (size_t i = 0; i < groups.count; i++)
		if ((uint32_t)groups.pids[i] == gid)
			return 1;
	return 0;
}

bool procfs_is_runnable(int32_t pid)
{
	AUTO_FREE char *status = shows_our_pids() ? read_text("/proc/%d/status", pid) : NULL;

	return status && strstr(status, "\nState:\tR");
}

/* Reads a field of /proc/PID/stat: "pid (name) S parent ...", where the name may hold anything. */
static uint64_t stat_field(int32_t pid, int number)
{
	AUTO_FREE char *stat = read_text("/proc/%d/stat", pid);
	const char *field = stat ? strrchr(stat, ')') : NULL;

	for (int i = FIELD_NAME; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

static uint64_t in_ticks(uint64_t time)
{
	return time / (SECOND / sysconf(_SC_CLK_TCK));
}

bool procfs_has_ended(int32_t pid, uint64_t start_time)
{
	uint64_t started;

	if (pid <= 0)
		return false;
	if (kill(pid, 0) < 0 && errno == ESRCH)
		return true;

	started = shows_our_pids() ? stat_field(pid, FIELD_START_TIME) : 0;
	return started && started != in_ticks(start_time);
}

int32_t procfs_inner_pid(int32_t pid, uint64_t start_time)
{
	AUTO_FREE char *status = shows_our_pids() ? read_text("/proc/%d/status", pid) : NULL;
	AUTO_PID_LIST struct pid_list pids = { 0 };

	list_status(status, "\nNStgid:", &pids);
	if (!pids.count || stat_field(pid, FIELD_START_TIME) != in_ticks(start_time))
		return -ESRCH;
	return pids.pids[pids.count - 1];
}

int procfs_check_process(int32_t pid)
{
	AUTO_FREE char *status = pid ? read_text("/proc/%d/status", pid) : NULL;
	const char *group = status ? strstr(status, "\nTgid:") : NULL;
	long leader = group ? strtol(group + strlen("\nTgid:"), NULL, 10) : 0;

	if (leader == pid)
		return 0;
	if (leader)
		return fail(-ESRCH, "%d is a thread; its process is %ld", pid, leader);
	return fail(-ESRCH, "there is no process %d", pid);
}

/* This reads `status`, because reading `stat` waits for a process that is stuck in an exec. */
static int32_t parent_of(int32_t pid)
{
	AUTO_FREE char *status = read_text("/proc/%d/status", pid);
	AUTO_PID_LIST struct pid_list parents = { 0 };

	list_status(status, "\nPPid:", &parents);
	return parents.count ? parents.pids[0] : 0;
}

void procfs_list_tree(int32_t root, struct pid_list *list)
{
	AUTO_PID_LIST struct pid_list all = { 0 };
	AUTO_FREE int32_t *parents = NULL;

	procfs_list_all(&all);
	parents = allocate(all.count, sizeof(*parents));
	for (size_t i = 0; i < all.count; i++)
		parents[i] = all.pids[i] == root ? 0 : parent_of(all.pids[i]);

	*APPEND(list->pids, list->count) = root;
	for (size_t member = 0; member < list->count; member++)
		for (size_t i = 0; i < all.count; i++)
			if (parents[i] == list->pids[member])
				*APPEND(list->pids, list->count) = all.pids[i];
}

static void read_cpu_model(char *model, size_t size)
{
	static const char *const keys[] = { "model name", "cpu\t", "CPU part" };
	AUTO_FCLOSE FILE *info = fopen("/proc/cpuinfo", "re");
	char line[256];

	while (info && !*model && fgets(line, sizeof(line), info)) {
		const char *value = strstr(line, ": ");

		line[strcspn(line, "\n")] = '\0';
		for (size_t i = 0; i < LENGTH(keys); i++)
			if (value && startswith(line, keys[i]))
				fill_text(model, size, value + strlen(": "));
	}
}

void procfs_describe_machine(struct window *window)
{
	AUTO_FREE char *boot_id = read_text("/proc/sys/kernel/random/boot_id");
	char host[HOST_SIZE] = "";

	gethostname(host, sizeof(host) - 1);
	fill_text(window->host, sizeof(window->host), host);
	fill_text(window->boot_id, sizeof(window->boot_id), boot_id);
	read_cpu_model(window->sampling_config.cpu_model,
		       sizeof(window->sampling_config.cpu_model));
}
