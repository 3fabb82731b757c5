/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/cgroups.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/limit.h"

#define CACHED_PATHS 4096
#define CONTAINER_ID_LENGTH 64
#define FILEID_KERNFS 0xfe
#define PROCS_LIMIT (64 * MIB)

struct known_path {
	uint64_t key;
	char *path;
};

struct cgroups {
	const char *root;
	int root_fd;
	struct dict paths;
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

struct cgroups *cgroups_new(void)
{
	struct cgroups *cgroups = NEW(struct cgroups);

	cgroups->root_fd = open_root(&cgroups->root);
	cgroups->paths = DICT_OF(struct known_path);
	return cgroups;
}

static void forget_paths(struct cgroups *cgroups)
{
	FOR_EACH(struct known_path, known, &cgroups->paths)
		free(known->path);
	dict_clear(&cgroups->paths);
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;

	forget_paths(cgroups);
	close_descriptor(&cgroups->root_fd);
	free(cgroups);
}

/* A cgroup's id is its file handle. */
static char *path_by_id(const struct cgroups *cgroups, uint64_t id)
{
	AUTO_FREE struct file_handle *handle = allocate(1, sizeof(*handle) + sizeof(id));
	AUTO_FREE char *link = NULL;
	AUTO_CLOSE int fd = -1;
	const char *path;

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	fd = open_by_handle_at(cgroups->root_fd, handle, O_PATH | O_CLOEXEC);

	link = fd >= 0 ? read_link("/proc/self/fd/%d", fd) : NULL;
	path = link ? after_prefix(link, cgroups->root) : NULL;
	return path && *path ? copy_text(path) : NULL;
}

/* For the root cgroup, for version 1, and for want of CAP_DAC_READ_SEARCH. */
static char *path_by_pid(int32_t pid)
{
	AUTO_FREE char *text = read_text("/proc/%d/cgroup", pid);
	const char *path = NULL;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *named = strstr(line, ":name=systemd:");

		if (named)
			return copy_text(named + strlen(":name=systemd:"));
		path = after_prefix(line, "0::") ?: path;
	}
	return copy_text(path);
}

void cgroups_label(struct cgroups *cgroups, uint64_t cgroup_id, struct process *process)
{
	struct known_path *known = dict_get(&cgroups->paths, &cgroup_id);
	AUTO_FREE char *own = NULL;

	if (!cgroup_id)
		return;

	if (!known) {
		if (cgroups->paths.count == CACHED_PATHS) {
			limit_reached(LIMIT_CGROUP_CACHE);
			forget_paths(cgroups);
		}
		known = dict_put(&cgroups->paths, &cgroup_id);
		known->path = path_by_id(cgroups, cgroup_id);
	}

	if (!known->path && !process->labels[LABEL_CGROUP])
		own = path_by_pid(process->key.pid);
	if (known->path || own)
		label_by_cgroup_path(process, known->path ?: own);
}

static bool has_suffix(const char *name, const char *suffix)
{
	return same_text(strrchr(name, '.'), suffix);
}

/* Docker, containerd, CRI-O and Podman all put the id in a directory's name. */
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
	AUTO_FREE char *parts = copy_text(path);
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

const char *cgroup_path_within(const char *path)
{
	const char *root_path;
	AUTO_CLOSE int root = open_root(&root_path);
	const char *rest = root >= 0 ? after_prefix(path, root_path) : NULL;

	return rest && (!*rest || *rest == '/') ? rest : path;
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

		if (entries[i]->d_type == DT_DIR && !same_text(name, ".") && !same_text(name, ".."))
			child = open_directory(fd, name);
		if (child >= 0)
			cgroup_list(child, list);
		free(entries[i]);
	}
	free(entries);
}
