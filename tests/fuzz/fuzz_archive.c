/* SPDX-License-Identifier: BSD-2-Clause */
/* The directory of a zip file. */
#include "lib/symbols/archive.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = open(as_file(data, size), O_RDONLY);
	AUTO_MEMBERS struct members members = archive_members(fd);
	uint64_t end = 0;

	require(members.count <= MAX_MEMBERS);
	for (size_t i = 0; i < members.count; i++) {
		const struct member *member = &members.items[i];

		require(member->offset >= end && member->offset < size);
		require(member->size <= size - member->offset);
		require(memcmp(data + member->offset, ELFMAG, SELFMAG) == 0);
		require(strlen(member->name) <= MAX_MEMBER_NAME);
		end = member->offset + member->size;
	}
	return 0;
}
