/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/region.h"

struct mapped_file *mapped_file_new(const char *path)
{
	size_t size = strlen(path) + 1;
	struct mapped_file *file = allocate(1, sizeof(*file) + size);

	file->references = 1;
	memcpy(file->path, path, size);
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (file && --file->references == 0)
		free(file);
}

/* /proc does not give an inode's generation, and a file can be renamed between two events. */
static bool same_file(const struct mapped_file *a, const struct mapped_file *b)
{
	if (!a || !b)
		return a == b;
	if (!a->inode || !b->inode)
		return streq(a->path, b->path) && streq(a->build_id, b->build_id);
	return a->device == b->device && a->inode == b->inode &&
	       (!a->generation || !b->generation || a->generation == b->generation);
}

bool regions_agree(const struct region *a, const struct region *b)
{
	return same_file(a->file, b->file) &&
	       (!a->file || a->start - a->offset == b->start - b->offset);
}

struct origin region_origin(const struct region *region, struct mapping_process mapper)
{
	const struct mapped_file *file = region->file ?: region->original;
	struct origin origin = { .device = file->device,
				 .inode = file->inode,
				 .generation = file->generation };

	mapper.start = region->start;
	mapper.end = region->end;
	mapper.since = region->certain;
	origin.earliest = origin.latest = mapper;

	/* Each copy is a binary of its own. Forks that share the mapping also share its verdict. */
	if (!region->file) {
		uint64_t parts[] = { file->generation, region->start, region->end, region->offset,
				     region->certain };
		struct digest unique = { 0 };

		digest_bytes(&unique, parts, sizeof(parts));
		origin.generation = unique.low;
		origin.copied = true;
		origin.offset = region->offset;
	}
	return origin;
}
