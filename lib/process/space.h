/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The code mappings of an address space over time. Nothing is unmapped: the kernel does not say
 * when that happens, and it matters only once other code is mapped at the same address.
 */
#pragma once

#include "lib/profile/binary.h"
#include "table.h"

/* A mapped file. Its references are counted, since forks share it. */
struct mapped_file {
	unsigned int references;
	uint64_t device;
	uint64_t inode;
	uint64_t generation;
	char build_id[BUILD_ID_TEXT_SIZE];
	char path[];
};

struct mapped_file *mapped_file_new(const char *path);
void mapped_file_release(struct mapped_file *file);
DEFINE_CLEANUP(struct mapped_file *, mapped_file_release);

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t since;           /* it cannot have been there before this */
	uint64_t certain;         /* it was there by this time */
	struct mapped_file *file; /* NULL for anonymous code */
	bool replaces;
	struct mapped_file *original; /* anonymous code may be a copy of this, from `offset` on */
};

/*
 * The most regions that a live process can have. A search takes time in proportion to their number.
 */
#define SPACE_MAX_REGIONS 8192

/* The range around the regions that found no room. From `since` on, any code may lie there. */
struct blind_spot {
	uint64_t start;
	uint64_t end;
	uint64_t since;
};

/* NULL is an empty space. Forks share one space until either of them maps something. */
struct space {
	unsigned int references;
	size_t replacements;
	size_t count;
	struct region *regions; /* oldest first */
	size_t size;            /* in bytes, as if no file were shared */
	struct blind_spot blind;
};

struct space *space_share(struct space *space);
void space_release(struct space *space);
DEFINE_CLEANUP(struct space *, space_release);

/* Takes its own reference to the file. Returns true if the region covers other code. */
bool space_map(struct space **space, const struct region *region);

static inline bool space_is_full(const struct space *space)
{
	return space && (space->count >= SPACE_MAX_REGIONS || space->blind.end);
}

/* As space_map, but a region that finds the space full is counted, and left unknown. */
bool space_map_bounded(struct space **space, const struct region *region);

/* Like space_map_bounded, but notes anonymous code over a file's code as a possible copy of it. */
bool space_map_or_copy(struct space **space, const struct region *region);

/* Takes over what `found` holds at `now`, after changes that were missed from `since` on. */
void space_resynchronize(struct space **space, const struct space *found, uint64_t since,
			 uint64_t now);

/* What held the address during the span; NULL if nothing did, or if two things might have. */
const struct region *space_find(const struct space *space, uint64_t address, struct span span);

/* How many times code had been mapped over other code by then. */
uint32_t space_epoch(const struct space *space, uint64_t time);

/* Drops the regions that were wholly covered before this time. */
void space_forget(struct space **space, uint64_t time);

/* Drops up to `count` of the oldest regions whose files' paths begin with the prefix. */
void space_drop_oldest(struct space **space, const char *prefix, size_t count);

/*
 * Says how to find the file of a region, or the file that it may be a copy of. `mapper` gives the
 * process; its range and time are taken from the region.
 */
struct origin region_origin(const struct region *region, struct mapping_process mapper);

/* Whether two regions put the same bytes at any address that they share. */
bool regions_agree(const struct region *a, const struct region *b);
