/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/private_mount.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "lib/base/worker.h"
#include "lib/collect/procfs.h"

/* On success, the descriptor is replaced by one on the copy. */
static bool copy_mount(int *name)
{
	int copy = open_tree(*name, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);

	if (copy < 0)
		return false;
	close(*name);
	*name = copy;
	return true;
}

static int open_namespace(uint32_t pid)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);
	AUTO_FREE char *path = process ? format_text("%s/ns/mnt", process) : NULL;

	return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

/* The kernel copies only mounts of the caller's namespace. Entering one also changes the root. */
static bool copy_mount_of(uint32_t pid, int *name)
{
	AUTO_CLOSE int theirs = open_namespace(pid);
	AUTO_CLOSE int ours = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
	bool copied;

	if (theirs < 0 || ours < 0 || root < 0 || setns(theirs, CLONE_NEWNS) < 0)
		return false;

	copied = copy_mount(name);

	/* An exec in their root would load their libraries. */
	if (setns(ours, CLONE_NEWNS) < 0 || fchdir(root) < 0 || chroot(".") < 0)
		worker_exit(fail_errno("cannot return from the mount namespace of process %u", pid));
	return copied;
}

int move_to_private_mount(int name, const struct witness *witness)
{
	if (!copy_mount(&name) && errno == EINVAL && !copy_mount_of(witness->pid, &name))
		copy_mount_of(witness->parent, &name);
	return name;
}
