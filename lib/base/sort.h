/* SPDX-License-Identifier: BSD-2-Clause */
/* A radix sort, for the lists that are as long as a profile. qsort takes several times as long. */
#pragma once

#include "lib/base/base.h"

/* Stands for a row that is being sorted. `row` and `owner` are only carried along. */
struct sort_item {
	uint64_t key;
	uint32_t row;
	uint32_t owner;
};

/* Sorts by key, lowest first. Items with equal keys keep their order. */
void sort_items(struct sort_item *items, size_t count);

/* Gives the index after the last of the items that follow `first` with the same key. */
static inline size_t sort_run_end(const struct sort_item *items, size_t first, size_t count)
{
	size_t end = first + 1;

	while (end < count && items[end].key == items[first].key)
		end++;
	return end;
}
