/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/dwarf/extents.h"

/* A search goes backward, so the owners descend. */
static int extent_order(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	if (a->start != b->start)
		return compare_numbers(a->start, b->start);
	return compare_numbers(b->owner, a->owner) ?: compare_numbers(b->detail, a->detail);
}

void extents_sort(struct extents *extents)
{
	uint64_t reach = 0;

	sort_array(extents->items, extents->count, sizeof(struct extent), extent_order);
	for (size_t i = 0; i < extents->count; i++)
		extents->items[i].reach = reach = max(reach, extents->items[i].end);
}

const struct extent *extents_next(const struct extents *extents, uint64_t address,
				  const struct extent *previous)
{
	size_t left = previous ? (size_t)(previous - extents->items)
			       : FIRST_FROM(extents->items, extents->count, address + 1);

	while (left-- > 0 && extents->items[left].reach > address)
		if (extents->items[left].end > address)
			return &extents->items[left];
	return NULL;
}
