/* SPDX-License-Identifier: BSD-2-Clause */
/* One mapping of code: where it lies, what it holds, and since when. */
#pragma once

#include "lib/profile/binary.h"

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
	uint64_t since;               /* it cannot have been mapped before this time */
	uint64_t certain;             /* it was surely mapped by this time */
	struct mapped_file *file;     /* NULL for anonymous code */
	struct mapped_file *original; /* anonymous code may be a copy of this, from `offset` on */

	/* The remaining fields are set by the struct space that holds the region. */
	uint32_t epoch; /* how many regions up to this one have `replaces` */
	bool replaces;  /* it may hide other code */
	bool contested; /* another file's code has been at its addresses */
	bool gone;      /* /proc no longer shows it */
};

/*
 * Says how to find the file of a region, or the file that it may be a copy of. `mapper` gives the
 * process; its range and time are taken from the region.
 */
struct origin region_origin(const struct region *region, struct mapping_process mapper);

/* Whether two regions put the same bytes at any address that they share. */
bool regions_agree(const struct region *a, const struct region *b);
