/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/collect/notice.h"

DEFINE_CLEANUP(DIR *, closedir);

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

/* "start-end rwxp offset major:minor inode   name" */
static void parse_mapping(char *line, struct space **space)
{
	CLEANUP(mapped_file_release) struct mapped_file *file = NULL;
	struct region region = { .start = strtoull(line, &line, 16) };
	unsigned int major, minor;
	uint64_t inode;

	region.end = strtoull(line + 1, &line, 16);
	if (strnlen(line, strlen(" rwxp")) < strlen(" rwxp") || line[strlen(" rw")] != 'x')
		return;

	region.offset = strtoull(line + strlen(" rwxp"), &line, 16);
	major = strtoul(line, &line, 16);
	minor = strtoul(line + 1, &line, 16);
	inode = strtoull(line, &line, 10);

	region.file = file = mapped_file_named(line + strspn(line, " "));
	if (file) {
		file->device = makedev(major, minor);
		file->inode = inode;
	}
	space_map(space, &region);
}

static int read_thread(int32_t pid, int32_t thread, struct space **space, char **exe)
{
	AUTO_FREE char *maps = read_text("/proc/%d/task/%d/maps", pid, thread);
	AUTO_FREE char *link = read_link("/proc/%d/task/%d/exe", pid, thread);
	CLEANUP(mapped_file_release) struct mapped_file *file = NULL;

	if (!maps || !*maps)
		return -ESRCH;

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
		parse_mapping(line, space);
	file = mapped_file_named(link ?: "");
	*exe = file ? copy_text(file->path) : NULL;
	return 0;
}

int procfs_read_space(int32_t pid, struct space **space, char **exe)
{
	AUTO_FREE char *tasks = format_text("/proc/%d/task", pid);
	AUTO_PID_LIST struct pid_list threads = { 0 };

	if (read_thread(pid, pid, space, exe) == 0)
		return 0;

	/* A main thread that has exited shows no mappings, though the others run on. */
	list_numbers(tasks, &threads);
	for (size_t i = 0; i < threads.count; i++)
		if (threads.pids[i] != pid && read_thread(pid, threads.pids[i], space, exe) == 0)
			return 0;
	return -ESRCH;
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

/* "pid (name) S parent ...", where the name may hold anything. */
static int32_t parent_of(int32_t pid)
{
	AUTO_FREE char *stat = read_text("/proc/%d/stat", pid);
	const char *name_end = stat ? strrchr(stat, ')') : NULL;

	return name_end && strlen(name_end) > strlen(") S")
		       ? strtol(name_end + strlen(") S"), NULL, 10)
		       : 0;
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
			if (value && after_prefix(line, keys[i]))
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
	read_cpu_model(window->recipe.cpu_model, sizeof(window->recipe.cpu_model));
}
