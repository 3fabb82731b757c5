/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/locate/private_mount.h"

#include <sched.h>
#include <sys/mount.h>

#include "lib/process/procfs.h"
#include "lib/worker/worker.h"

/* Returns -EINVAL if the mount is not in this process's namespace. */
static int copy_mount(int root, const char *path)
{
	int fd = open_tree(root, path + strspn(path, "/"),
			   OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_NO_AUTOMOUNT);

	return fd < 0 ? negative_errno() : fd;
}

static int open_namespace(uint32_t pid)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);
	AUTO_FREE char *path = process ? xasprintf("%s/ns/mnt", process) : NULL;

	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* Entering a namespace also changes the root, so the path starts at a descriptor. */
static int copy_mount_of(uint32_t pid, int root, const char *path)
{
	AUTO_CLOSE int theirs = open_namespace(pid);
	AUTO_CLOSE int ours = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	int fd;

	if (theirs < 0 || ours < 0 || setns(theirs, CLONE_NEWNS) < 0)
		return -EINVAL;

	fd = copy_mount(root, path);

	/* If the worker stayed in the other root, its exec would load that root's libraries. */
	if (setns(ours, CLONE_NEWNS) < 0 || fchdir(root) < 0 || chroot(".") < 0)
		worker_exit(
			fail_errno("cannot return from the mount namespace of process %u", pid));
	return fd;
}

int open_on_private_mount(const char *path, const struct mapping_process *mapper)
{
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	int fd = -EINVAL;

	/* Only the links in /proc lead to other namespaces. */
	if (startswith(path, "/proc/"))
		fd = copy_mount_of(mapper->pid, root, path);
	if (fd == -EINVAL && startswith(path, "/proc/"))
		fd = copy_mount_of(mapper->parent, root, path);
	if (fd == -EINVAL)
		fd = copy_mount(root, path);
	if (fd == -ENOENT)
		return -1;
	return fd >= 0 ? fd : open(path, O_PATH | O_CLOEXEC);
}
