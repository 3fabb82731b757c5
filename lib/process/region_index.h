/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the newest region at an address in an array that only grows.
 *
 * Consecutive regions form blocks of several sizes. Each block has a summary of the addresses that
 * its regions cover, so a search skips whole blocks. An array shorter than a block costs nothing.
 */
#pragma once

#include "lib/process/region.h"

#define REGION_INDEX_LEVELS 4

struct extent {
	uint64_t start;
	uint64_t end;
};

/* Starts zeroed. */
struct region_index {
	struct block_list {
		struct region_block *blocks;
		size_t count;
	} levels[REGION_INDEX_LEVELS];
};

/* Call this after adding each region. Returns the bytes by which the index grew. */
size_t region_index_extend(struct region_index *index, const struct region *regions, size_t count);

struct region_index region_index_copy(const struct region_index *index);
void region_index_clear(struct region_index *index);

/*
 * Of the first `count` regions, returns the last that overlaps the extent and may have been there
 * by that time, or NULL.
 */
const struct region *region_index_find(const struct region_index *index,
				       const struct region *regions, size_t count,
				       struct extent extent, uint64_t time);
