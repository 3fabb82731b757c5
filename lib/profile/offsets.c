/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/offsets.h"

#include "lib/base/sort.h"

#define END_OF_LIST SIZE_MAX

static void put_in_order(struct offsets *offsets)
{
	AUTO_FREE struct sort_item *order = allocate(offsets->count, sizeof(*order));
	size_t kept = 0;

	for (size_t i = 0; i < offsets->count; i++)
		order[i].key = offsets->items[i];
	sort_items(order, offsets->count);
	for (size_t i = 0; i < offsets->count; i = sort_run_end(order, i, offsets->count))
		offsets->items[kept++] = order[i].key;
	offsets->count = kept;
}

struct offsets *profile_offsets(const struct profile *profile)
{
	struct offsets *all = allocate(profile->binaries.count + 1, sizeof(*all));

	FOR_EACH(const struct process, process, &profile->processes) {
		for (uint32_t place = 0; place < process->places.count; place++) {
			struct location location = profile_locate_in_file(profile, process, place);
			struct offsets *offsets;

			if (!location.binary)
				continue;
			offsets = &all[dict_number(&profile->binaries, location.binary)];
			*APPEND(offsets->items, offsets->count) = location_named_offset(&location);
		}
	}

	for (uint32_t i = 0; i < profile->binaries.count; i++)
		put_in_order(&all[i]);
	all[profile->binaries.count].count = END_OF_LIST;
	return all;
}

void offsets_free(struct offsets *all)
{
	for (struct offsets *offsets = all; all && offsets->count != END_OF_LIST; offsets++)
		free(offsets->items);
	free(all);
}

struct offsets offsets_to_addresses(const struct offsets *offsets, const struct binary *binary)
{
	struct offsets addresses = { allocate(offsets->count, sizeof(uint64_t)), 0 };

	for (size_t i = 0; i < offsets->count; i++)
		addresses.count += binary_address_of(binary, offsets->items[i],
						     &addresses.items[addresses.count]);
	put_in_order(&addresses);
	return addresses;
}
