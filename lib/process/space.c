/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/space.h"

#include "lib/base/limit.h"

/*
 * A search gives up after this many regions on top of each other, so that no pattern of mappings
 * can make it slow. Each caller then assumes that other code may lie below.
 */
#define MAX_LAYERS 64

/* Forgetting goes through all regions, so it waits until one in this many may hide another. */
#define FORGETTING_SHARE 8

/* A child does not share a space with this many replacements, as each change would copy them. */
#define LONG_HISTORY 64

/* Goes through the regions that overlap an extent, newest first. */
struct search {
	const struct space *space;
	struct extent extent;
	uint64_t time; /* later regions are left out */
	size_t count;  /* of the regions that are still to be searched */
	unsigned int layers;
};

static struct search search_at(const struct space *space, uint64_t address, uint64_t time)
{
	return (struct search){ space, { address, address + 1 }, time, space_count(space), 0 };
}

static struct search search_under(const struct space *space, const struct region *region)
{
	return (struct search){
		space, { region->start, region->end }, UINT64_MAX, space_count(space), 0
	};
}

static bool gave_up(const struct search *search)
{
	return search->layers > MAX_LAYERS;
}

static const struct region *search_next(struct search *search)
{
	const struct space *space = search->space;
	const struct region *region =
		space ? region_index_find(&space->index, space->regions, search->count,
					  search->extent, search->time)
		      : NULL;

	if (!region || ++search->layers > MAX_LAYERS)
		return NULL;
	search->count = region - space->regions;
	return region;
}

static struct space *space_share(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_release(struct space *space)
{
	while (space && --space->references == 0) {
		struct space *forked = space->forked;

		for (size_t i = 0; i < space->count; i++) {
			mapped_file_release(space->regions[i].file);
			mapped_file_release(space->regions[i].original);
		}
		region_index_clear(&space->index);
		free(space->regions);
		free(space);
		space = forked;
	}
}

static void append_unindexed(struct space *space, const struct region *region)
{
	struct region *added = APPEND(space->regions, space->count);

	space->replacements += region->replaces;
	space->has_gone_regions |= region->gone;
	*added = *region;
	added->epoch = space->replacements;
	space->size += sizeof(*region);
	if (region->file) {
		region->file->references++;
		space->size += sizeof(*region->file) + strlen(region->file->path);
	}
	if (region->original)
		region->original->references++;
}

static void append(struct space *space, const struct region *region)
{
	append_unindexed(space, region);
	space->size += region_index_extend(&space->index, space->regions, space->count);
}

/* Makes an empty space that will take some of the regions of `before`, which may be NULL. */
static struct space *space_new(const struct space *before)
{
	struct space *space = NEW(struct space);

	space->references = 1;
	space->size = sizeof(*space);
	if (before) {
		space->overflowed = before->overflowed;
		space->blind = before->blind;
	}
	return space;
}

static struct space *own_copy(struct space *space)
{
	struct space *own;

	if (!space)
		return space_new(NULL);
	if (space->references == 1)
		return space;

	own = space_new(space);
	for (size_t i = 0; i < space->count; i++)
		append_unindexed(own, &space->regions[i]);
	own->index = region_index_copy(&space->index);
	own->size = space->size;
	space_release(space);
	return own;
}

/* Makes the space's regions safe to change in place. */
static void prepare_change(struct space **space)
{
	*space = own_copy(*space);
	space_release(TAKE((*space)->forked));
	(*space)->forked_count = 0;
}

struct space *space_fork(struct space *space, uint64_t time)
{
	if (!space || space->replacements < LONG_HISTORY || space->overflowed)
		return space_share(space);

	for (; space->forked_count < space->count; space->forked_count++) {
		space->forked = own_copy(space->forked);
		append(space->forked, &space->regions[space->forked_count]);
	}
	space_forget(&space->forked, time);
	return space_share(space->forked);
}

static bool covers(const struct region *outer, const struct region *inner)
{
	return outer->start <= inner->start && inner->end <= outer->end;
}

/* Code that is unknown counts as anonymous. It agrees with no file, and so hides what lay there. */
static struct region unknown_code(const struct region *place, uint64_t since, uint64_t certain)
{
	return (struct region){
		.start = place->start, .end = place->end, .since = since, .certain = certain
	};
}

static void overflow(struct space *space, const struct region *region)
{
	struct blind_spot *blind = &space->blind;

	limit_reached(LIMIT_MAPPINGS);
	space->overflowed = true;
	if (!region->replaces)
		return;

	if (!blind->end)
		*blind = (struct blind_spot){ region->start, region->end, region->since };
	blind->start = min(blind->start, region->start);
	blind->end = max(blind->end, region->end);
	blind->since = min(blind->since, region->since);
}

static void map(struct space **space, const struct region *region, bool has_room)
{
	struct search search = search_under(*space, region);
	struct region added = *region;
	const struct region *old;

	if (region->start >= region->end)
		return;

	/* A JIT announces the same pages each time it makes them executable again. */
	while ((old = search_next(&search)) && regions_agree(old, region))
		if (covers(old, region) && !old->gone)
			return;

	added.replaces = old || gave_up(&search);
	added.contested = old && (old->file || old->contested);
	*space = own_copy(*space);
	if (has_room)
		append(*space, &added);
	else
		overflow(*space, &added);
}

void space_map(struct space **space, const struct region *region)
{
	map(space, region, true);
}

void space_map_bounded(struct space **space, const struct region *region)
{
	map(space, region, space_count(*space) < SPACE_MAX_REGIONS);
}

/*
 * Returns the part of an anonymous region that lies over the newest code of a file. The result has
 * no `original` if no part does.
 */
static struct region suspected_copy(const struct space *space, const struct region *region)
{
	struct search search = search_under(space, region);
	struct region copy = *region;
	const struct region *old;

	while (!region->file && !copy.original && (old = search_next(&search))) {
		if (!old->file && !old->original)
			continue;
		copy.original = old->file ?: old->original;
		copy.start = max(old->start, region->start);
		copy.end = min(old->end, region->end);
		copy.offset = old->offset + (copy.start - old->start);
	}
	return copy;
}

/* Anonymous memory that is announced again may hold other code, so it is to be compared anew. */
static void recheck_copies(struct space **space, const struct region *region)
{
	struct search search;

	prepare_change(space);
	search = search_under(*space, region);
	for (const struct region *old; (old = search_next(&search));)
		if (old->original)
			(*space)->regions[search.count].certain = region->certain;
}

/*
 * /proc can be read between a mapping and the arrival of its report. What /proc showed at those
 * addresses then says nothing about the time before the mapping.
 */
static void doubt_later_scan(struct space **space, const struct region *region)
{
	struct search search = search_under(*space, region);

	for (const struct region *old; (old = search_next(&search));) {
		if (old->file && old->since < region->since && old->certain > region->certain) {
			struct region unknown = unknown_code(region, old->since, old->since);

			space_map_bounded(space, &unknown);
			return;
		}
		if (covers(old, region))
			return;
	}
}

void space_map_reported(struct space **space, const struct region *region)
{
	struct region copy = suspected_copy(*space, region);
	size_t count = space_count(*space);

	doubt_later_scan(space, region);
	space_map_bounded(space, region);
	if (!copy.original)
		return;

	if (space_count(*space) > count)
		append(*space, &copy);
	else
		recheck_copies(space, region);
}

/* Flags the newest region that was certainly at the address before this time. */
static void flag_top(const struct space *space, uint64_t address, uint64_t time, bool *flags)
{
	struct extent extent = { address, address + 1 };
	const struct region *region = &space->regions[space->count];

	do
		region = region_index_find(&space->index, space->regions, region - space->regions,
					   extent, time);
	while (region && region->certain >= time);

	if (region)
		flags[region - space->regions] = true;
}

/*
 * Flags the regions that were not wholly covered before this time. The caller frees the flags.
 * Which region is on top can change only where one starts or ends.
 */
static bool *find_visible(const struct space *space, uint64_t time)
{
	bool *visible = allocate(space_count(space), sizeof(*visible));

	for (size_t i = 0; i < space_count(space); i++) {
		const struct region *region = &space->regions[i];

		if (region->certain >= time) {
			visible[i] = true;
			continue;
		}
		flag_top(space, region->start, time, visible);
		flag_top(space, region->end, time, visible);
	}
	return visible;
}

static const struct region *find_at(const struct space *space, uint64_t address, uint64_t time)
{
	return space_find(space, address, (struct span){ time, time });
}

void space_resynchronize(struct space **space, const struct space *found, uint64_t since,
			 uint64_t now)
{
	CLEANUP(space_release) struct space *before = space_share(*space);
	AUTO_FREE bool *visible = find_visible(before, UINT64_MAX);

	/* A region that is gone may have gone at any time, and been replaced unseen. */
	for (size_t i = 0; i < space_count(before); i++) {
		const struct region *old = &before->regions[i];
		const struct region *kept = visible[i] ? find_at(found, old->start, now) : old;
		struct region unknown = unknown_code(old, since, now);

		if (!kept || !regions_agree(old, kept))
			space_map(space, &unknown);
	}

	for (size_t i = 0; i < space_count(found); i++) {
		struct region region = found->regions[i];

		region.since = since;
		region.certain = now;
		space_map(space, &region);
	}
}

/* Moves the regions that were mapped after this time, if any, to a space of their own. */
static struct space *split_after(struct space **space, uint64_t time)
{
	CLEANUP(space_release) struct space *all = NULL;
	struct space *later;

	/* Forks go on sharing a space that is left alone. */
	if (!space_count(*space) || (*space)->regions[(*space)->count - 1].since <= time)
		return NULL;

	all = *space;
	later = space_new(NULL);
	*space = space_new(all);
	for (size_t i = 0; i < all->count; i++)
		append(all->regions[i].since > time ? later : *space, &all->regions[i]);
	return later;
}

static void hide_from(struct space **space, const struct region *place, uint64_t time)
{
	struct region unknown = unknown_code(place, time, time);

	space_map(space, &unknown);
}

void space_fill_gap(struct space **space, const struct space *found, struct span gap,
		    bool hide_new_code, uint64_t now)
{
	CLEANUP(space_release) struct space *later = split_after(space, gap.last);

	for (size_t i = 0; i < space_count(found); i++) {
		const struct region *region = &found->regions[i];
		struct search search = search_under(*space, region);
		const struct region *old = search_next(&search);
		bool is_new = !old || !covers(old, region);

		if ((old && old->contested) || (is_new && hide_new_code))
			hide_from(space, region, gap.first);
	}
	space_resynchronize(space, found, gap.first, now);

	/* Where code was mapped after the gap, `found` says nothing about the gap. */
	for (size_t i = 0; i < space_count(later); i++)
		hide_from(space, &later->regions[i], gap.first);
	for (size_t i = 0; i < space_count(later); i++)
		append(*space, &later->regions[i]);
}

const struct region *space_find(const struct space *space, uint64_t address, struct span span)
{
	struct search search = search_at(space, address, span.last);
	const struct region *found = NULL;

	if (space && address < space->blind.end && address >= space->blind.start &&
	    span.last >= space->blind.since)
		return NULL;

	for (const struct region *region; (region = search_next(&search));) {
		if (found && !regions_agree(found, region))
			return NULL;

		found = found ?: region;
		if (region->certain <= span.first)
			break;
	}
	return gave_up(&search) ? NULL : found;
}

static int since_order(const void *region, const void *time)
{
	return ((const struct region *)region)->since <= *(const uint64_t *)time ? -1 : 1;
}

uint32_t space_epoch(const struct space *space, uint64_t time)
{
	size_t count = space && space->replacements ? space->count : 0;

	if (count)
		count = lower_bound(space->regions, count, sizeof(struct region), &time,
				    since_order);
	return count ? space->regions[count - 1].epoch : 0;
}

static bool may_hold_part(const struct space *space, const struct region *region)
{
	struct search search = search_under(space, region);

	for (const struct region *other; (other = search_next(&search));)
		if (regions_agree(other, region))
			return true;
	return gave_up(&search);
}

void space_mark_gone(struct space **space, const struct space *found, uint64_t time)
{
	for (size_t i = 0; i < space_count(*space); i++) {
		const struct region *region = &(*space)->regions[i];

		if (region->certain >= time || may_hold_part(found, region))
			continue;
		prepare_change(space);
		(*space)->regions[i].gone = (*space)->has_gone_regions = true;
	}
}

void space_forget(struct space **space, uint64_t time)
{
	AUTO_FREE bool *visible = NULL;
	struct space *kept;

	if (!*space || (!(*space)->has_gone_regions &&
			(size_t)(*space)->replacements * FORGETTING_SHARE <= (*space)->count))
		return;

	visible = find_visible(*space, time);
	kept = space_new(*space);
	for (size_t i = 0; i < (*space)->count; i++) {
		struct region region = (*space)->regions[i];

		region.replaces &= region.certain >= time;
		if (visible[i] && !region.gone)
			append(kept, &region);
	}
	space_release(*space);
	*space = kept;
}

void space_drop_oldest(struct space **space, const char *prefix, size_t count)
{
	struct space *kept = space_new(*space);

	for (size_t i = 0; *space && i < (*space)->count; i++) {
		const struct region *region = &(*space)->regions[i];

		if (count && region->file && startswith(region->file->path, prefix))
			count--;
		else
			append(kept, region);
	}
	space_release(*space);
	*space = kept;
}
