/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The code mappings of an address space over time. The kernel does not say when one is unmapped, so
 * a region stays until other code covers it, or until /proc shows that it is gone.
 */
#pragma once

#include "lib/process/region_index.h"
#include "table.h"

/* The most regions that a live process can have: twice the default of vm.max_map_count. */
#define SPACE_MAX_REGIONS 131072

/* The range around the regions that found no room. From `since` on, any code may lie there. */
struct blind_spot {
	uint64_t start;
	uint64_t end;
	uint64_t since;
};

/* NULL is an empty space. Forks share one space until either of them maps something. */
struct space {
	unsigned int references;
	uint32_t replacements;
	size_t count;
	struct region *regions; /* oldest first */
	struct region_index index;
	size_t size; /* in bytes, as if no file were shared */
	bool has_gone_regions;
	bool overflowed; /* a region found no room */
	struct blind_spot blind;

	/* What was visible at the last fork, when the space had `forked_count` regions. */
	struct space *forked;
	size_t forked_count;
};

void space_release(struct space *space);
DEFINE_CLEANUP(struct space *, space_release);

/* Gives the space of a child that is forked at this time. The caller releases it. */
struct space *space_fork(struct space *space, uint64_t time);

static inline size_t space_count(const struct space *space)
{
	return space ? space->count : 0;
}

static inline bool space_is_full(const struct space *space)
{
	return space && (space->count >= SPACE_MAX_REGIONS || space->overflowed);
}

/* Takes its own reference to the file. */
void space_map(struct space **space, const struct region *region);

/* As space_map, but a region that finds the space full is counted, and left unknown. */
void space_map_bounded(struct space **space, const struct region *region);

/*
 * As space_map_bounded, for the kernel's report about a running process. It also notes anonymous
 * code over a file's code as a possible copy of it.
 */
void space_map_reported(struct space **space, const struct region *region);

/* Takes over what `found` holds at `now`, after changes that were missed from `since` on. */
void space_resynchronize(struct space **space, const struct space *found, uint64_t since,
			 uint64_t now);

/*
 * As space_resynchronize, for a space that has had every report since the gap ended. Within the
 * gap, addresses at which files have taken turns are unknown. With `hide_new_code`, so are those at
 * which only `found` has code.
 */
void space_fill_gap(struct space **space, const struct space *found, struct span gap,
		    bool hide_new_code, uint64_t now);

/* What held the address during the span; NULL if nothing did, or if two things might have. */
const struct region *space_find(const struct space *space, uint64_t address, struct span span);

/* How often code had been mapped over other code by then. Regions must be in time order. */
uint32_t space_epoch(const struct space *space, uint64_t time);

/* Marks the regions from before this time that `found` lacks, for the next space_forget. */
void space_mark_gone(struct space **space, const struct space *found, uint64_t time);

/* Drops the regions that are gone or were covered before this time, if they may be many. */
void space_forget(struct space **space, uint64_t time);

/* Drops up to `count` of the oldest regions whose files' paths begin with the prefix. */
void space_drop_oldest(struct space **space, const char *prefix, size_t count);
