/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "lib/base/files.h"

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

/* It opens only the name at first, since opening a FIFO or a device would do something. */
static int open_if_same(const char *path, const struct origin *origin, uint64_t unchanged_since)
{
	AUTO_CLOSE int name = open(path, O_PATH | O_CLOEXEC);
	AUTO_FREE char *link = format_text("/proc/self/fd/%d", name);
	struct stat status;

	if (name < 0 || fstat(name, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	if (origin && (status.st_ino != origin->inode ||
		       (status.st_dev != origin->device && !has_devices_of_its_own(name))))
		return -1;
	if (status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec > unchanged_since)
		return -1;
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_mapped(const struct binary *binary, const struct witness *witness,
		       uint64_t unchanged_since)
{
	AUTO_FREE char *path = format_text("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, witness->pid,
					   witness->start, witness->end);

	return open_if_same(path, &binary->origin, unchanged_since);
}

static int open_in_root(const struct binary *binary, const struct witness *witness,
			uint64_t unchanged_since)
{
	AUTO_FREE char *path = format_text("/proc/%u/root%s", witness->pid, binary->path);

	return open_if_same(path, &binary->origin, unchanged_since);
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
		fd = open_in_root(binary, &origin->latest, mapped_at);
	return fd >= 0 ? fd : open_if_same(binary->path, origin, mapped_at);
}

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
		return open_if_same(binary->path, NULL, ANY_TIME);
	return open_if_same(binary->path, &binary->origin, recorded_at);
}
