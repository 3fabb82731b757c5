/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/locate/locate.h"

#include <elf.h>
#include <link.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "lib/base/files.h"
#include "lib/locate/as_user.h"
#include "lib/process/procfs.h"
#include "lib/worker/worker.h"

#define ANY_TIME UINT64_MAX

/* This stands for whoever imports a recording. The kernel itself enforces that user's rights. */
static const struct mapping_process importer;

/* Copies this process's vDSO to a file. All 64-bit processes have the same one. */
static int copy_own_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 ||
	    write_all(fd, header, header->e_shoff + header->e_shnum * header->e_shentsize) < 0)
		return -1;
	return take_fd(&fd);
}

/* Whether the file is on a file system where stat and perf's records give different devices. */
static bool has_devices_of_its_own(int fd)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 &&
	       (status.f_type == OVERLAYFS_SUPER_MAGIC || status.f_type == BTRFS_SUPER_MAGIC);
}

static bool is_regular(int name, struct stat *status)
{
	return name >= 0 && fstat(name, status) == 0 && S_ISREG(status->st_mode);
}

/*
 * Opens an O_PATH descriptor's file for reading. Callers first check through that descriptor that
 * the file is regular, since opening a FIFO or a device has side effects.
 */
static int open_for(const struct mapping_process *user, int name, const struct stat *status)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", name);

	return user_may_read(user, name, status) ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
						 : -1;
}

/* Opens the path on a private copy of its mount. A mount in another namespace gives -EINVAL. */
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

/* copy_mount in a process's namespace. That changes the root, so the path starts at `root`. */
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

/*
 * A descriptor keeps the mount that it was opened through busy, and makes its umount fail. One that
 * was opened through a private copy of the mount does not. It still keeps the file system itself
 * alive, so it must be closed soon.
 *
 * Returns an O_PATH descriptor for an absolute path that leads to a file of `mapper`, or -1. It is
 * on a mount that is attached nowhere, and the original is in use only within one system call.
 * Where the kernel copies no mount, as without CAP_SYS_ADMIN or for a memfd, it is an ordinary
 * descriptor.
 */
static int open_on_private_mount(const char *path, const struct mapping_process *mapper)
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

static int open_name(const char *path, const struct mapping_process *user)
{
	return user == &importer ? open(path, O_PATH | O_CLOEXEC)
				 : open_on_private_mount(path, user);
}

/* Replaces an O_PATH descriptor by one that keeps no mount busy. */
static void leave_mount(int *name, const struct mapping_process *user)
{
	AUTO_CLOSE int original = take_fd(name);
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", original);

	if (original >= 0)
		*name = open_name(link, user);
}

static int open_if_same(const char *path, const struct origin *origin,
			const struct mapping_process *user, uint64_t unchanged_since)
{
	AUTO_CLOSE int name = open_name(path, user);
	struct stat status;

	if (!is_regular(name, &status) || nanoseconds_of(status.st_ctim) > unchanged_since)
		return -1;
	if (origin && (status.st_ino != origin->inode ||
		       (status.st_dev != origin->device && !has_devices_of_its_own(name))))
		return -1;
	return open_for(user, name, &status);
}

static char *mapping_link(const struct mapping_process *mapper)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)mapper->pid);

	return process ? xasprintf("%s/map_files/%" PRIx64 "-%" PRIx64, process, mapper->start,
				   mapper->end)
		       : NULL;
}

static char *path_in_root(uint32_t pid, const char *path)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);

	return process ? xasprintf("%s/root%s", process, path) : NULL;
}

static int open_mapped(const struct binary *binary, const struct mapping_process *mapper,
		       uint64_t unchanged_since)
{
	AUTO_FREE char *path = mapping_link(mapper);

	return path ? open_if_same(path, &binary->origin, mapper, unchanged_since) : -1;
}

static int open_in_root(const struct binary *binary, uint32_t pid, uint64_t unchanged_since)
{
	AUTO_FREE char *path = path_in_root(pid, binary->path);

	return path ? open_if_same(path, &binary->origin, &binary->origin.latest, unchanged_since)
		    : -1;
}

/*
 * An inode can be written over, or used again, once nothing maps it. So a file counts only if its
 * first mapping still exists, or if it has not changed since that was made.
 */
static int locate_live(const struct binary *binary)
{
	const struct origin *origin = &binary->origin;
	uint64_t mapped_at = wall_now() - (monotonic_now() - origin->earliest.since);
	int fd = open_mapped(binary, &origin->earliest, ANY_TIME);

	if (fd < 0)
		fd = open_mapped(binary, &origin->latest, mapped_at);
	if (fd < 0)
		fd = open_in_root(binary, origin->latest.pid, mapped_at);
	if (fd < 0)
		fd = open_in_root(binary, origin->latest.parent, mapped_at);
	return fd >= 0 ? fd : open_if_same(binary->path, origin, &origin->latest, mapped_at);
}

int locate_binary(const struct binary *binary, uint64_t recorded_at)
{
	bool live = recorded_at == LOCATE_LIVE;

	if (streq(binary->path, VDSO_PATH))
		return (live ? binary->origin.earliest.start > UINT32_MAX : *binary->build_id)
			       ? copy_own_vdso()
			       : -1;
	if (*binary->path != '/')
		return -1;
	if (live)
		return locate_live(binary);
	if (*binary->build_id)
		return open_if_same(binary->path, NULL, &importer, ANY_TIME);
	return open_if_same(binary->path, &binary->origin, &importer, recorded_at);
}

/* Opens the file of an O_PATH descriptor for reading, and closes that descriptor. */
static int open_if_regular(int name, const struct mapping_process *user)
{
	struct stat status;
	int fd;

	leave_mount(&name, user);
	fd = is_regular(name, &status) ? open_for(user, name, &status) : -1;
	close_descriptor(&name);
	return fd;
}

int locate_again(const struct binary *binary, const struct mapping_process *mapper)
{
	AUTO_FREE char *mapped = mapping_link(mapper);
	int fd = mapped ? open_if_same(mapped, NULL, mapper, ANY_TIME) : -1;

	return fd >= 0 ? fd
		       : open_if_regular(user_resolve(mapper, "/", binary->path, true), mapper);
}

/* Whether the path leads to the binary, on the mount that the debug file is on. */
static bool shares_mount(const char *path, int binary, int debug)
{
	const unsigned int wanted = STATX_INO | STATX_MNT_ID;
	struct statx of_path, of_binary, of_debug;

	if (!path || statx(AT_FDCWD, path, AT_NO_AUTOMOUNT, wanted, &of_path) < 0 ||
	    statx(binary, "", AT_EMPTY_PATH, wanted, &of_binary) < 0 ||
	    statx(debug, "", AT_EMPTY_PATH, wanted, &of_debug) < 0)
		return false;
	return of_path.stx_ino == of_binary.stx_ino &&
	       of_path.stx_dev_major == of_binary.stx_dev_major &&
	       of_path.stx_dev_minor == of_binary.stx_dev_minor &&
	       of_path.stx_mnt_id == of_debug.stx_mnt_id;
}

/*
 * Opens a debug file under the process's root, if it is on the binary's mount: a container's root
 * can mount what it likes next to a binary of the host.
 */
static int open_debug_file_of_process(const struct binary *binary, int binary_fd, const char *path)
{
	const struct mapping_process *user = &binary->origin.latest;
	AUTO_FREE char *root = path_in_root(user->pid, "");
	AUTO_FREE char *mapped = mapping_link(user), *named = path_in_root(user->pid, binary->path);
	AUTO_CLOSE int name = root ? user_resolve(user, root, path, true) : -1;

	if (name < 0 ||
	    !(shares_mount(mapped, binary_fd, name) || shares_mount(named, binary_fd, name)))
		return -1;
	return open_if_regular(take_fd(&name), user);
}

/* Few debug files exist, and lstat finds that out without keeping the path's mounts busy. */
static int open_own_debug_file(const char *path, const struct mapping_process *user)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return -1;
	return open_if_regular(user_resolve(user, "/", path, true), user);
}

/*
 * A debug file must belong to root or to the binary's owner. Anyone else could have forged it, and
 * its names are shown to all who run the binary.
 */
static int keep_if_trusted(int debug, int binary)
{
	struct stat of_debug, of_binary;

	if (debug >= 0 && (fstat(debug, &of_debug) < 0 || fstat(binary, &of_binary) < 0 ||
			   (of_debug.st_uid != 0 && of_debug.st_uid != of_binary.st_uid)))
		close_descriptor(&debug);
	return debug;
}

int locate_debug_file(const struct binary *binary, int binary_fd, uint64_t recorded_at,
		      const char *path)
{
	int fd;

	if (recorded_at != LOCATE_LIVE)
		return open_own_debug_file(path, &importer);

	fd = keep_if_trusted(open_debug_file_of_process(binary, binary_fd, path), binary_fd);
	if (fd >= 0)
		return fd;
	return keep_if_trusted(open_own_debug_file(path, &binary->origin.latest), binary_fd);
}

static uint64_t wall_time_of(uint64_t time_after_boot)
{
	return wall_now() - (boot_now() - time_after_boot);
}

/*
 * Gives the pid that a process knows itself by, and its root, to free. Once the process has gone,
 * its files can be found only if it shared our namespaces.
 */
static int32_t find_jit_process(const struct origin *process, char **root)
{
	int32_t pid = (int32_t)process->latest.pid;
	int32_t inner_pid = procfs_inner_pid(pid, process->generation);
	AUTO_FREE char *directory = inner_pid > 0 ? procfs_live_directory(pid) : NULL;

	if (inner_pid < 0 && (kill(pid, 0) == 0 || errno != ESRCH))
		return -1; /* the pid now belongs to another process */

	*root = directory ? xasprintf("%s/root", directory) : xstrdup("/");
	return directory ? inner_pid : pid;
}

/* Anyone can put a file in /tmp, and an earlier process with the pid may have left one. */
static int open_jit_file(const struct origin *process, int name, const struct origin *mapped)
{
	const struct mapping_process *user = &process->latest;
	struct stat status;

	if (!is_regular(name, &status) || (status.st_uid != user->uid && status.st_uid != 0) ||
	    status.st_nlink > 1 || (mapped && status.st_ino != mapped->inode) ||
	    nanoseconds_of(status.st_mtim) + STAMP_LAG < wall_time_of(process->generation))
		return -1;
	return open_for(user, name, &status);
}

static int open_jit_path(const struct origin *process, const char *root, const char *path,
			 const struct origin *mapped)
{
	AUTO_CLOSE int name = user_resolve(&process->latest, root, path, false);

	leave_mount(&name, &process->latest);
	return open_jit_file(process, name, mapped);
}

int locate_jit_map(const struct origin *process)
{
	AUTO_FREE char *root = NULL;
	int32_t pid = find_jit_process(process, &root);
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", pid);

	return pid < 0 ? -1 : open_jit_path(process, root, path, NULL);
}

/* A forked child has its parent's dump mapped, which does not list the child's own code. */
int locate_jit_dump(const struct origin *process, const struct binary *dump)
{
	AUTO_FREE char *root = NULL;
	int32_t pid = find_jit_process(process, &root);
	AUTO_FREE char *own_name = xasprintf("jit-%d.dump", pid);
	AUTO_FREE char *link = mapping_link(&dump->origin.latest);
	AUTO_CLOSE int name = -1;
	int fd;

	if (pid < 0 || *dump->path != '/' || !streq(base_name(dump->path), own_name))
		return -1;

	name = link ? open_name(link, &process->latest) : -1;
	fd = open_jit_file(process, name, &dump->origin);
	return fd >= 0 ? fd : open_jit_path(process, root, dump->path, &dump->origin);
}
