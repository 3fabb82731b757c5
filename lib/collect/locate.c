/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <time.h>

#include "lib/base/files.h"
#include "lib/collect/as_user.h"
#include "lib/collect/private_mount.h"
#include "lib/collect/procfs.h"

#define ANY_TIME UINT64_MAX

/* All 64-bit processes have the same vDSO. */
static int copy_own_vdso(void)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd < 0 ||
	    write_all(fd, header, header->e_shoff + header->e_shnum * header->e_shentsize) < 0)
		return -1;
	return take_fd(&fd);
}

/* On these file systems, stat and the side band give one file different devices. */
static bool has_devices_of_its_own(int fd)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 &&
	       (status.f_type == OVERLAYFS_SUPER_MAGIC || status.f_type == BTRFS_SUPER_MAGIC);
}

static uint64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static const struct located not_found = { .fd = -1 };

/* A recording is read with the rights of whoever imports it, which the kernel sees to. */
static const struct witness importer;

static bool is_regular(int name, struct stat *status)
{
	return name >= 0 && fstat(name, status) == 0 && S_ISREG(status->st_mode);
}

/* Takes over an O_PATH descriptor. Nothing here waits for a file system's server. */
static struct located leave_mount(int name, const struct witness *user)
{
	struct statx status = { 0 };

	if (name < 0 || user == &importer)
		return (struct located){ name };

	statx(name, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status);
	return (struct located){ move_to_private_mount(name, user), status.stx_mnt_id };
}

/* Only the name is opened at first, since opening a FIFO or a device would do something. */
static int open_for(const struct witness *user, int name, const struct stat *status)
{
	AUTO_FREE char *link = format_text("/proc/self/fd/%d", name);

	return user_may_read(user, name, status) ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
						 : -1;
}

static struct located open_if_same(const char *path, const struct origin *origin,
				   const struct witness *user, uint64_t unchanged_since)
{
	struct located found = leave_mount(open(path, O_PATH | O_CLOEXEC), user);
	AUTO_CLOSE int name = found.fd;
	struct stat status;

	if (!is_regular(name, &status) || nanoseconds(status.st_ctim) > unchanged_since)
		return not_found;
	if (origin && (status.st_ino != origin->inode ||
		       (status.st_dev != origin->device && !has_devices_of_its_own(name))))
		return not_found;
	return (struct located){ open_for(user, name, &status), found.mount_id };
}

static struct located open_mapped(const struct binary *binary, const struct witness *witness,
				  uint64_t unchanged_since)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)witness->pid);
	AUTO_FREE char *path = process ? format_text("%s/map_files/%" PRIx64 "-%" PRIx64, process,
						     witness->start, witness->end)
				       : NULL;

	return path ? open_if_same(path, &binary->origin, witness, unchanged_since) : not_found;
}

static struct located open_in_root(const struct binary *binary, uint32_t pid,
				   uint64_t unchanged_since)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);
	AUTO_FREE char *path = process ? format_text("%s/root%s", process, binary->path) : NULL;

	return path ? open_if_same(path, &binary->origin, &binary->origin.latest, unchanged_since)
		    : not_found;
}

/*
 * An inode can be written over, or used again, once nothing maps it. So a file counts only if its
 * first mapping still exists, or if it has not changed since that was made.
 */
static struct located locate_live(const struct binary *binary)
{
	const struct origin *origin = &binary->origin;
	uint64_t mapped_at = wall_now() - (monotonic_now() - origin->earliest.since);
	struct located file = open_mapped(binary, &origin->earliest, ANY_TIME);

	if (file.fd < 0)
		file = open_mapped(binary, &origin->latest, mapped_at);
	if (file.fd < 0)
		file = open_in_root(binary, origin->latest.pid, mapped_at);
	if (file.fd < 0)
		file = open_in_root(binary, origin->latest.parent, mapped_at);
	if (file.fd < 0)
		file = open_if_same(binary->path, origin, &origin->latest, mapped_at);
	return file;
}

struct located locate_binary(const struct binary *binary, uint64_t recorded_at)
{
	bool live = recorded_at == LOCATE_LIVE;

	if (same_text(binary->path, VDSO_PATH) &&
	    (live ? binary->origin.earliest.start > UINT32_MAX : *binary->build_id))
		return (struct located){ copy_own_vdso() };
	if (*binary->path != '/')
		return not_found;
	if (live)
		return locate_live(binary);
	if (*binary->build_id)
		return open_if_same(binary->path, NULL, &importer, ANY_TIME);
	return open_if_same(binary->path, &binary->origin, &importer, recorded_at);
}

static struct located open_below(const char *root, const char *path, const struct witness *user)
{
	struct located found = leave_mount(user_resolve(user, root, path, true), user);
	AUTO_CLOSE int name = found.fd;
	struct stat status;

	if (!is_regular(name, &status))
		return not_found;
	return (struct located){ open_for(user, name, &status), found.mount_id };
}

/* Anyone else could have made it up, and its names are shown for all who run the binary. */
static bool has_same_keeper(struct located debug, struct located binary, bool in_own_root)
{
	struct stat of_debug, of_binary;

	if (fstat(debug.fd, &of_debug) < 0 || fstat(binary.fd, &of_binary) < 0)
		return false;

	/* A container's root can mount what it likes next to a binary of the host. */
	return (of_debug.st_uid == 0 || of_debug.st_uid == of_binary.st_uid) &&
	       (in_own_root || (debug.mount_id && debug.mount_id == binary.mount_id));
}

static int open_debug_file(const char *root, const char *path, const struct witness *user,
			   struct located binary)
{
	struct located debug = open_below(root, path, user);

	if (debug.fd >= 0 && !has_same_keeper(debug, binary, same_text(root, "/")))
		close_descriptor(&debug.fd);
	return debug.fd;
}

int locate_debug_file(const struct binary *binary, struct located file, uint64_t recorded_at,
		      const char *path)
{
	const struct witness *user = &binary->origin.latest;
	AUTO_FREE char *process = NULL, *root = NULL;
	int fd;

	if (recorded_at != LOCATE_LIVE)
		return open_below("/", path, &importer).fd;

	process = procfs_live_directory((int32_t)user->pid);
	root = process ? format_text("%s/root", process) : NULL;
	fd = root ? open_debug_file(root, path, user, file) : -1;
	return fd >= 0 ? fd : open_debug_file("/", path, user, file);
}

static uint64_t wall_time_of(uint64_t time_after_boot)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return wall_now() - (nanoseconds(now) - time_after_boot);
}

/*
 * Anyone can put a file of this name in /tmp, and an earlier process with the pid may have left
 * one. Once the process has gone, its file can be found only if it shared our namespaces.
 */
int locate_jit_map(const struct binary *binary)
{
	const struct witness *user = &binary->origin.latest;
	uint64_t start_time = binary->origin.generation;
	int32_t pid = (int32_t)user->pid, inner_pid = procfs_inner_pid(pid, start_time);
	AUTO_FREE char *process = inner_pid > 0 ? procfs_live_directory(pid) : NULL;
	AUTO_FREE char *root = process ? format_text("%s/root", process) : copy_text("/");
	AUTO_FREE char *path = format_text("/tmp/perf-%d.map", process ? inner_pid : pid);
	AUTO_CLOSE int name = -1;
	struct stat status;

	if (inner_pid < 0 && (kill(pid, 0) == 0 || errno != ESRCH))
		return -1; /* the pid has a new owner */

	name = leave_mount(user_resolve(user, root, path, false), user).fd;
	if (!is_regular(name, &status) || (status.st_uid != user->uid && status.st_uid != 0) ||
	    status.st_nlink != 1 ||
	    nanoseconds(status.st_mtim) + STAMP_LAG < wall_time_of(start_time))
		return -1;
	return open_for(user, name, &status);
}
