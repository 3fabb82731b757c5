/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Libraries inside a zip file. One that is stored uncompressed at the start of a page can be mapped
 * where it lies, as loaders do with Android's packages and with Python programs in one file.
 */
#pragma once

#include "lib/symbols/elf_file.h"

#define MAX_MEMBERS 256
#define MAX_MEMBER_NAME 512

/* Stands between the path of an archive and the name of a member, as in app.zip!/lib/libz.so. */
#define MEMBER_SEPARATOR "!/"

struct member {
	uint64_t offset;
	uint64_t size;
	char *name;
};

/* Members in order of offset, which do not overlap. A zeroed struct is an empty list. */
struct members {
	struct member *items;
	size_t count;
};

#define AUTO_MEMBERS __attribute__((cleanup(members_clear)))

void members_clear(struct members *members);

/* Lists the members that can be mapped and are ELF files. The zip may follow other contents. */
struct members archive_members(int fd);
