/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/parts.h"

void parts_clear(struct parts *parts)
{
	free(parts->items);
	*parts = (struct parts){ 0 };
}

static int part_order(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return compare_numbers(a->first, b->first);
}

void parts_add(struct parts *into, const struct parts *parts)
{
	bool in_order = !into->count || !parts->count ||
			into->items[into->count - 1].last < parts->items[0].first;

	for (size_t i = 0; i < parts->count; i++)
		*APPEND(into->items, into->count) = parts->items[i];
	if (!in_order)
		sort_array(into->items, into->count, sizeof(*into->items), part_order);
}

void parts_encode(const struct parts *parts, struct buffer *out)
{
	uint64_t previous = 0;

	for (const struct part *part = parts->items; part < parts->items + parts->count; part++) {
		put_number(out, part->first - previous);
		put_number(out, part->last - part->first);
		previous = part->last;
	}
}

bool parts_decode(struct cursor in, struct parts *parts)
{
	uint64_t previous = 0;

	while (in.left) {
		struct part *part = APPEND(parts->items, parts->count);

		part->first = previous + take_number(&in);
		part->last = part->first + take_number(&in);
		previous = part->last;
	}
	return parts->count && !in.overrun;
}

/* Gives the first part that ends at or after the sequence number, or NULL. */
static const struct part *find_from(const struct parts *parts, uint64_t sequence)
{
	size_t low = 0, high = parts->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (parts->items[middle].last < sequence)
			low = middle + 1;
		else
			high = middle;
	}
	return low < parts->count ? &parts->items[low] : NULL;
}

static enum overlap part_overlap(const struct parts *outer, struct part part,
				 bool same_sampling_config)
{
	const struct part *found = find_from(outer, part.first);

	if (!found || found->first > part.last)
		return OVERLAP_NONE;
	if (found->first == part.first && (found->last == part.last || part.first == part.last))
		return OVERLAP_ALL;
	if (!same_sampling_config)
		return OVERLAP_NONE;
	return found->first <= part.first && found->last >= part.last ? OVERLAP_ALL : OVERLAP_SOME;
}

enum overlap parts_overlap(const struct parts *outer, const struct parts *inner,
			   bool same_sampling_config)
{
	size_t inside = 0;

	for (size_t i = 0; i < inner->count; i++) {
		enum overlap overlap = part_overlap(outer, inner->items[i], same_sampling_config);

		if (overlap == OVERLAP_SOME)
			return OVERLAP_SOME;
		inside += overlap == OVERLAP_ALL;
	}
	if (!inside)
		return OVERLAP_NONE;
	return inside == inner->count ? OVERLAP_ALL : OVERLAP_SOME;
}
