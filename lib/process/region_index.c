/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/region_index.h"

#define SMALLEST_BLOCK 64
#define BITS_PER_LEVEL 4

struct region_block {
	uint64_t since;         /* the earliest `since` of the block's regions */
	struct extent *extents; /* in order, with gaps between them */
	size_t count;
};

static size_t block_size(int level)
{
	return (size_t)SMALLEST_BLOCK << level * BITS_PER_LEVEL;
}

static bool ends_block(size_t count, int level)
{
	return !(count & (block_size(level) - 1));
}

static struct extent *copy_extents(const struct extent *extents, size_t count)
{
	return memcpy(allocate(count, sizeof(*extents)), extents, count * sizeof(*extents));
}

static struct region_block summarize(const struct region *regions, size_t count)
{
	AUTO_FREE struct extent *extents = allocate(count, sizeof(*extents));
	struct region_block block = { .since = UINT64_MAX, .count = 1 };

	for (size_t i = 0; i < count; i++) {
		extents[i] = (struct extent){ regions[i].start, regions[i].end };
		block.since = min(block.since, regions[i].since);
	}
	sort_array(extents, count, sizeof(*extents), address_order);

	for (size_t i = 1; i < count; i++) {
		struct extent *last = &extents[block.count - 1];

		if (extents[i].start <= last->end)
			last->end = max(last->end, extents[i].end);
		else
			extents[block.count++] = extents[i];
	}
	block.extents = copy_extents(extents, block.count);
	return block;
}

size_t region_index_extend(struct region_index *index, const struct region *regions, size_t count)
{
	size_t bytes = 0;

	for (int level = 0; level < REGION_INDEX_LEVELS && ends_block(count, level); level++) {
		struct block_list *list = &index->levels[level];
		struct region_block *block = APPEND(list->blocks, list->count);

		*block = summarize(regions + count - block_size(level), block_size(level));
		bytes += sizeof(*block) + block->count * sizeof(*block->extents);
	}
	return bytes;
}

struct region_index region_index_copy(const struct region_index *index)
{
	struct region_index copy = { 0 };

	for (int level = 0; level < REGION_INDEX_LEVELS; level++) {
		struct block_list *list = &copy.levels[level];

		for (size_t i = 0; i < index->levels[level].count; i++) {
			struct region_block block = index->levels[level].blocks[i];

			block.extents = copy_extents(block.extents, block.count);
			*APPEND(list->blocks, list->count) = block;
		}
	}
	return copy;
}

void region_index_clear(struct region_index *index)
{
	for (int level = 0; level < REGION_INDEX_LEVELS; level++) {
		for (size_t i = 0; i < index->levels[level].count; i++)
			free(index->levels[level].blocks[i].extents);
		free(index->levels[level].blocks);
	}
	*index = (struct region_index){ 0 };
}

static bool may_match(const struct region_block *block, struct extent extent, uint64_t time)
{
	size_t earlier;

	if (block->since > time)
		return false;

	earlier = FIRST_FROM(block->extents, block->count, extent.end);
	return earlier && block->extents[earlier - 1].end > extent.start;
}

/* The size of the largest block that ends after `count` regions and holds no match. */
static size_t skippable(const struct region_index *index, size_t count, struct extent extent,
			uint64_t time)
{
	size_t size = 0;

	for (int level = 0; level < REGION_INDEX_LEVELS && ends_block(count, level); level++) {
		if (may_match(&index->levels[level].blocks[count / block_size(level) - 1], extent,
			      time))
			break;
		size = block_size(level);
	}
	return size;
}

const struct region *region_index_find(const struct region_index *index,
				       const struct region *regions, size_t count,
				       struct extent extent, uint64_t time)
{
	while (count) {
		const struct region *region = &regions[count - 1];

		if (region->start < extent.end && extent.start < region->end &&
		    region->since <= time)
			return region;
		count -= skippable(index, count, extent, time) ?: 1;
	}
	return NULL;
}
