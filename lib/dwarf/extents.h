/* SPDX-License-Identifier: BSD-2-Clause */
/* Ranges of addresses that may overlap, and the search for all that hold an address. */
#pragma once

#include "lib/base/base.h"

struct extent {
	uint64_t start;
	uint64_t end;
	uint64_t owner;  /* what the range belongs to, in the terms of whoever added it */
	uint64_t detail; /* likewise */
	uint64_t reach;  /* the highest end of this extent and all before it */
};

/* A zeroed struct is an empty list. */
struct extents {
	struct extent *items;
	size_t count;
};

/* Call this after the last extent has been appended, and before the first search. */
void extents_sort(struct extents *extents);

/*
 * Gives the next extent that holds the address, or NULL. `previous` is NULL at first. The one that
 * starts last comes first, and of those that start together, the lowest owner and then detail.
 */
const struct extent *extents_next(const struct extents *extents, uint64_t address,
				  const struct extent *previous);

/* NOLINTBEGIN(bugprone-macro-parentheses): `found` is being declared */
#define FOR_EACH_EXTENT_AT(found, extents, address)                                                \
	for (const struct extent *found = NULL; (found = extents_next(extents, address, found));)
/* NOLINTEND(bugprone-macro-parentheses) */
