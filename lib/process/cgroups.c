/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/cgroups.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "lib/base/files.h"

#define CONTAINER_ID_LENGTH 64
#define PROCS_LIMIT (64 * MIB)

#define VERSION_1_MOUNT "/sys/fs/cgroup/systemd"

/*
 * The ids of the cgroups that are mounted as roots. In a cgroup namespace, these are not the
 * machine's real roots.
 */
struct cgroups {
	uint64_t root;
	uint64_t version_1_root;
};

static bool is_cgroup2(int fd)
{
	struct statfs status;

	return fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

static int open_directory(int at, const char *path)
{
	return openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_root(const char **root)
{
	static const char *const mounts[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; i < LENGTH(mounts); i++) {
		AUTO_CLOSE int fd = open_directory(AT_FDCWD, mounts[i]);

		*root = mounts[i];
		if (is_cgroup2(fd))
			return take_fd(&fd);
	}
	return -1;
}

/* Finds the ids of the mounted root cgroups. A cgroup's id is its inode number. */
struct cgroups *cgroups_new(void)
{
	struct cgroups *cgroups = NEW(struct cgroups);
	const char *root_path;
	AUTO_CLOSE int root = open_root(&root_path);
	struct stat status;

	if (root >= 0 && fstat(root, &status) == 0)
		cgroups->root = status.st_ino;
	if (stat(VERSION_1_MOUNT, &status) == 0)
		cgroups->version_1_root = status.st_ino | CGROUP_ID_VERSION_1;
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	free(cgroups);
}

static bool is_root(const struct cgroups *cgroups, const struct cgroup_record *record)
{
	return !record->parent || record->id == cgroups->root ||
	       record->id == cgroups->version_1_root;
}

char *cgroups_path(const struct cgroups *cgroups, const struct dict *sampled, uint64_t id)
{
	const struct sampled_cgroup *cgroup = dict_get(sampled, &id);
	AUTO_FREE char *path = NULL;

	while (cgroup && !is_root(cgroups, cgroup->record)) {
		AUTO_FREE char *below = TAKE(path);

		path = xasprintf("/%.*s%s", CGROUP_NAME_SIZE, cgroup->record->name, below ?: "");
		cgroup = dict_get(sampled, &cgroup->record->parent);
	}
	return cgroup ? xstrdup(path ?: "/") : NULL;
}

static bool has_suffix(const char *name, const char *suffix)
{
	return streq(strrchr(name, '.'), suffix);
}

/* Finds a container's id, which Docker, containerd, CRI-O and Podman put in a cgroup's name. */
static void find_container(struct process *process, const char *name)
{
	for (; *name; name++) {
		size_t length = strspn(name, "0123456789abcdef");

		if (length == CONTAINER_ID_LENGTH) {
			free(process->labels[LABEL_CONTAINER]);
			process->labels[LABEL_CONTAINER] = must(strndup(name, length));
		}
		name += length ? length - 1 : 0;
	}
}

/* As for systemd, the unit is the first directory that is no slice. */
void label_by_cgroup_path(struct process *process, const char *path)
{
	AUTO_FREE char *parts = xstrdup(path);
	bool in_slices = true;

	replace_text(&process->labels[LABEL_CGROUP], path);
	free_pointer(&process->labels[LABEL_UNIT]);
	free_pointer(&process->labels[LABEL_CONTAINER]);

	for (char *rest = parts, *name; (name = strsep(&rest, "/"));) {
		find_container(process, name);
		if (!*name || has_suffix(name, ".slice"))
			continue;
		if (in_slices && (has_suffix(name, ".service") || has_suffix(name, ".scope") ||
				  has_suffix(name, ".socket") || has_suffix(name, ".mount")))
			replace_text(&process->labels[LABEL_UNIT], name);
		in_slices = false;
	}
}

int cgroup_open(const char *path)
{
	const char *root_path;
	AUTO_CLOSE int root = open_root(&root_path);
	AUTO_CLOSE int fd = open_directory(AT_FDCWD, path);
	bool exists = fd >= 0;

	if (!is_cgroup2(fd) && root >= 0) {
		close_descriptor(&fd);
		fd = open_directory(root, path[strspn(path, "/")] ? path + strspn(path, "/") : ".");
	}
	if (is_cgroup2(fd))
		return take_fd(&fd);
	if (exists)
		return fail(-ENOTDIR, "%s is not a directory of cgroup version 2", path);
	return fail(-ENOENT, "there is no cgroup %s", path);
}

static void list_own(int fd, struct pid_list *list)
{
	AUTO_CLOSE int procs = openat(fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = { 0 };

	if (procs < 0 || read_rest(procs, &text, PROCS_LIMIT) < 0)
		return;
	for (char *next = (char *)text.data; isdigit((unsigned char)*next); next += *next == '\n')
		*APPEND(list->pids, list->count) = strtol(next, &next, 10);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the hierarchy */
void cgroup_list(int fd, struct pid_list *list)
{
	struct dirent **entries = NULL;
	int count = scandirat(fd, ".", &entries, NULL, NULL);

	list_own(fd, list);
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		AUTO_CLOSE int child = -1;

		if (entries[i]->d_type == DT_DIR && !streq(name, ".") && !streq(name, ".."))
			child = open_directory(fd, name);
		if (child >= 0)
			cgroup_list(child, list);
		free(entries[i]);
	}
	free(entries);
}
