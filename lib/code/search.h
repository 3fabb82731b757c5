/* SPDX-License-Identifier: BSD-2-Clause */
/* Binary search in rows that are sorted by a position in the code. */
#pragma once

#include "lib/base/base.h"

/* The index of the first row that `compare` does not put before the key. */
static inline size_t lower_bound(const void *rows, size_t count, size_t size, const void *key,
				 int (*compare)(const void *, const void *))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare((const char *)rows + middle * size, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Orders rows that begin with an address or an offset. */
static inline int address_order(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)left, *(const uint64_t *)right);
}
