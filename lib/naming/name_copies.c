/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/name_copies.h"

#include <sys/uio.h>

#define PIECE_SIZE (256 * KIB)

/* A copy has to be compared well within the time after which a worker counts as stalled. */
#define LARGEST_COPY (1 * GIB)

bool profile_has_copies(const struct profile *profile)
{
	FOR_EACH(const struct binary, binary, &profile->binaries)
		if (binary->origin.copied)
			return true;
	return false;
}

/* Unlike /proc/PID/mem, this call refuses a device, should one be mapped there by now. */
static bool memory_holds(pid_t pid, uint64_t address, const uint8_t *expected, size_t size)
{
	AUTO_FREE uint8_t *found = allocate(size, 1);

	return process_vm_readv(pid, &(struct iovec){ found, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size &&
	       memcmp(found, expected, size) == 0;
}

bool copy_is_faithful(const struct binary *binary, int fd)
{
	const struct mapping_process *mapper = &binary->origin.latest;
	uint64_t size = mapper->end - mapper->start, done = 0;
	AUTO_FREE uint8_t *piece = allocate(PIECE_SIZE, 1);

	while (done < size && size <= LARGEST_COPY) {
		ssize_t count = pread(fd, piece, min(size - done, PIECE_SIZE),
				      (off_t)(binary->origin.offset + done));

		/* A mapping can reach past the end of its file. */
		if (count == 0)
			break;
		if (count < 0 ||
		    !memory_holds((pid_t)mapper->pid, mapper->start + done, piece, count))
			return false;
		done += count;
	}
	return done > 0;
}
