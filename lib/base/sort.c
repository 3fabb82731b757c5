/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/sort.h"

#define FEW_ITEMS 32
#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)

static void sort_by_insertion(struct sort_item *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct sort_item item = items[i];
		size_t at = i;

		for (; at && items[at - 1].key > item.key; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

/* Gives the bits in which the keys differ, or 0 if they are already in order. */
static uint64_t unsorted_bits(const struct sort_item *items, size_t count)
{
	uint64_t bits = 0;
	bool sorted = true;

	for (size_t i = 1; i < count; i++) {
		bits |= items[i].key ^ items[0].key;
		sorted &= items[i - 1].key <= items[i].key;
	}
	return sorted ? 0 : bits;
}

/* Sorts by the highest digit in which the keys differ, and then each digit's items likewise. */
/* NOLINTNEXTLINE(misc-no-recursion): a key has at most eight digits */
static void sort_by_digits(struct sort_item *items, struct sort_item *spare, size_t count)
{
	uint64_t bits = unsorted_bits(items, count);
	uint32_t ends[DIGITS + 1] = { 0 };
	int shift;

	if (!bits)
		return;

	shift = 64 - DIGIT_BITS - __builtin_clzll(bits | (DIGITS - 1));
	for (size_t i = 0; i < count; i++)
		ends[(items[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		ends[digit] += ends[digit - 1];
	for (size_t i = 0; i < count; i++)
		spare[ends[(items[i].key >> shift) % DIGITS]++] = items[i];
	memcpy(items, spare, count * sizeof(*items));

	for (size_t digit = 0, first = 0; digit < DIGITS; first = ends[digit++]) {
		if (ends[digit] - first > FEW_ITEMS)
			sort_by_digits(items + first, spare, ends[digit] - first);
		else
			sort_by_insertion(items + first, ends[digit] - first);
	}
}

void sort_items(struct sort_item *items, size_t count)
{
	AUTO_FREE struct sort_item *spare = NULL;

	if (count <= FEW_ITEMS) {
		sort_by_insertion(items, count);
		return;
	}
	spare = allocate_unset(count, sizeof(*spare));
	sort_by_digits(items, spare, count);
}
