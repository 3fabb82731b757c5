/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets the native interpreter look at the process that it runs in. */
#include "bpf/lookahead/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "native.h"

static __u64 trusted_start, trusted_size;

__u64 (*host_copy_time)(__u64 address);

void host_trust(const void *start, size_t size)
{
	trusted_start = (__u64)start;
	trusted_size = size;
}

int host_read(void *into, __u32 size, __u64 address)
{
	struct iovec local = { into, size }, remote = { (void *)address, size };

	if (size <= trusted_size && address - trusted_start <= trusted_size - size) {
		memcpy(into, remote.iov_base, size);
		return 0;
	}
	return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size
		       ? 0
		       : LOOKAHEAD_UNREADABLE;
}

int host_read_timed(void *into, __u32 size, __u64 address, bool timed, __u64 *time)
{
	*time = timed && host_copy_time ? host_copy_time(address) : 0;
	return host_read(into, size, address);
}

int host_find_code(__u64 address, struct code_mapping *mapping)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = NULL, *rest;
	size_t capacity = 0;
	int found = 0;

	if (!maps)
		abort();
	while (!found && getline(&line, &capacity, maps) > 0) {
		__u64 start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);

		/* What is left begins like " rwxp". */
		found = address >= start && address < end && rest[3] == 'x';
		if (found)
			*mapping = (struct code_mapping){ start, end, rest[2] == 'w' };
	}
	free(line);
	fclose(maps);
	return found;
}
