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
#include "lib/collect/procfs.h"

#define ANY_TIME UINT64_MAX

/* Files are stamped by a clock that lags by up to a tick. */
#define STAMP_LAG (20 * MILLISECOND)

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

static bool is_regular(int name, struct stat *status)
{
	return name >= 0 && fstat(name, status) == 0 && S_ISREG(status->st_mode);
}

/* Only the name is opened at first, since opening a FIFO or a device would do something. */
static int open_for(const struct witness *user, int name, const struct stat *status)
{
	AUTO_FREE char *link = format_text("/proc/self/fd/%d", name);

	return user_may_read(user, name, status) ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
						 : -1;
}

static int open_if_same(const char *path, const struct origin *origin, const struct witness *user,
			uint64_t unchanged_since)
{
	AUTO_CLOSE int name = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (!is_regular(name, &status) || nanoseconds(status.st_ctim) > unchanged_since)
		return -1;
	if (origin && (status.st_ino != origin->inode ||
		       (status.st_dev != origin->device && !has_devices_of_its_own(name))))
		return -1;
	return open_for(user, name, &status);
}

static int open_mapped(const struct binary *binary, const struct witness *witness,
		       uint64_t unchanged_since)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)witness->pid);
	AUTO_FREE char *path = process ? format_text("%s/map_files/%" PRIx64 "-%" PRIx64, process,
						     witness->start, witness->end)
				       : NULL;

	return path ? open_if_same(path, &binary->origin, witness, unchanged_since) : -1;
}

static int open_in_root(const struct binary *binary, uint32_t pid, uint64_t unchanged_since)
{
	AUTO_FREE char *process = procfs_live_directory((int32_t)pid);
	AUTO_FREE char *path = process ? format_text("%s/root%s", process, binary->path) : NULL;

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

/* A recording is read with the rights of whoever imports it, which the kernel sees to. */
static const struct witness importer;

int locate_binary(const struct binary *binary, uint64_t recorded_at)
{
	bool live = recorded_at == LOCATE_LIVE;

	if (same_text(binary->path, VDSO_PATH))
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

static int open_below(const char *root, const char *path, const struct witness *user)
{
	AUTO_CLOSE int name = user_resolve(user, root, path, true);
	struct stat status;

	return is_regular(name, &status) ? open_for(user, name, &status) : -1;
}

/* Anyone else could have made it up, and its names are shown for all who run the binary. */
static bool has_same_keeper(int debug, int binary, bool in_own_root)
{
	const unsigned int wanted = STATX_UID | STATX_MNT_ID;
	struct statx of_debug, of_binary;

	if (statx(debug, "", AT_EMPTY_PATH, wanted, &of_debug) < 0 ||
	    statx(binary, "", AT_EMPTY_PATH, wanted, &of_binary) < 0)
		return false;

	/* A container's root can mount what it likes next to a binary of the host. */
	return (of_debug.stx_uid == 0 || of_debug.stx_uid == of_binary.stx_uid) &&
	       (in_own_root || of_debug.stx_mnt_id == of_binary.stx_mnt_id);
}

static int open_debug_file(const char *root, const char *path, const struct witness *user,
			   int binary_fd)
{
	AUTO_CLOSE int fd = open_below(root, path, user);

	return fd >= 0 && has_same_keeper(fd, binary_fd, same_text(root, "/")) ? take_fd(&fd) : -1;
}

int locate_debug_file(const struct binary *binary, int binary_fd, uint64_t recorded_at,
		      const char *path)
{
	const struct witness *user = &binary->origin.latest;
	AUTO_FREE char *process = NULL, *root = NULL;
	int fd;

	if (recorded_at != LOCATE_LIVE)
		return open_below("/", path, &importer);

	process = procfs_live_directory((int32_t)user->pid);
	root = process ? format_text("%s/root", process) : NULL;
	fd = root ? open_debug_file(root, path, user, binary_fd) : -1;
	return fd >= 0 ? fd : open_debug_file("/", path, user, binary_fd);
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

	name = user_resolve(user, root, path, false);
	if (!is_regular(name, &status) || (status.st_uid != user->uid && status.st_uid != 0) ||
	    status.st_nlink != 1 ||
	    nanoseconds(status.st_mtim) + STAMP_LAG < wall_time_of(start_time))
		return -1;
	return open_for(user, name, &status);
}
