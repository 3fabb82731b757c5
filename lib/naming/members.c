/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/naming/members.h"

#include "lib/naming/name_cache.h"
#include "lib/symbols/archive.h"

static const struct named_member *member_around(const struct file_names *archive,
						const struct mapping_key *mapping)
{
	size_t next = FIRST_FROM(archive->members, archive->member_count, mapping->offset + 1);
	const struct named_member *member = next ? &archive->members[next - 1] : NULL;

	if (!member || mapping->offset - member->offset >= member->size ||
	    (next < archive->member_count &&
	     mapping->end - mapping->start > member[1].offset - mapping->offset))
		return NULL;
	return member;
}

static uint32_t add_binary(struct profile *profile, uint32_t archive_number,
			   const struct named_member *member)
{
	const struct binary *archive = dict_row(&profile->binaries, archive_number);
	AUTO_FREE char *path =
		xasprintf("%s" MEMBER_SEPARATOR "%s", archive->path, member->identity.path);
	struct binary identity = member->identity, *binary;
	uint32_t number;

	identity.path = path;
	number = binaries_add(&profile->binaries, &identity);
	binary = dict_row(&profile->binaries, number);
	archive = dict_row(&profile->binaries, archive_number);

	binary_copy_identity(binary, &identity);
	for (size_t i = FIRST_FROM(archive->symbols, archive->symbol_count, member->offset);
	     i < archive->symbol_count &&
	     archive->symbols[i].offset - member->offset < member->size;
	     i++)
		binary_add_symbol(binary, archive->symbols[i].offset - member->offset,
				  archive->symbols[i].size, archive->symbols[i].name);
	return number;
}

static void split(struct profile *profile, uint32_t archive_number,
		  const struct file_names *archive)
{
	AUTO_FREE uint32_t *numbers = allocate(archive->member_count, sizeof(*numbers));

	memset(numbers, 0xff, archive->member_count * sizeof(*numbers));
	FOR_EACH(struct process, process, &profile->processes) {
		bool changed = false;

		FOR_EACH(struct mapping_key, mapping, &process->mappings) {
			const struct named_member *member =
				mapping->binary == archive_number ? member_around(archive, mapping)
								  : NULL;
			uint32_t *number = member ? &numbers[member - archive->members] : NULL;

			if (!member)
				continue;
			if (*number == NO_ROW)
				*number = add_binary(profile, archive_number, member);
			mapping->binary = *number;
			mapping->offset -= member->offset;
			changed = true;
		}
		if (changed)
			dict_reindex(&process->mappings);
	}
}

void members_split(struct profile *profile, const struct dict *cache)
{
	for (uint32_t number = 0, count = profile->binaries.count; number < count; number++) {
		const struct file_names *names =
			name_cache_find(cache, dict_row(&profile->binaries, number));

		if (names && names->member_count)
			split(profile, number, names);
	}
}
