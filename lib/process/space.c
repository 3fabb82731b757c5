/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/space.h"

#include "lib/base/limit.h"

struct mapped_file *mapped_file_new(const char *path)
{
	size_t size = strlen(path) + 1;
	struct mapped_file *file = allocate(1, sizeof(*file) + size);

	file->references = 1;
	memcpy(file->path, path, size);
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (file && --file->references == 0)
		free(file);
}

struct space *space_share(struct space *space)
{
	if (space)
		space->references++;
	return space;
}

void space_release(struct space *space)
{
	if (!space || --space->references)
		return;

	for (size_t i = 0; i < space->count; i++) {
		mapped_file_release(space->regions[i].file);
		mapped_file_release(space->regions[i].original);
	}
	free(space->regions);
	free(space);
}

static void append(struct space *space, const struct region *region)
{
	*APPEND(space->regions, space->count) = *region;
	space->replacements += region->replaces;
	space->size += sizeof(*region);
	if (region->file) {
		region->file->references++;
		space->size += sizeof(*region->file) + strlen(region->file->path);
	}
	if (region->original)
		region->original->references++;
}

/* Makes an empty space that will take some of the regions of `before`, which may be NULL. */
static struct space *space_new(const struct space *before)
{
	struct space *space = NEW(struct space);

	space->references = 1;
	space->size = sizeof(*space);
	if (before)
		space->blind = before->blind;
	return space;
}

static struct space *own_copy(struct space *space)
{
	struct space *own;

	if (space && space->references == 1)
		return space;

	own = space_new(space);
	for (size_t i = 0; space && i < space->count; i++)
		append(own, &space->regions[i]);
	space_release(space);
	return own;
}

/* /proc does not give an inode's generation, and a file can be renamed between two events. */
static bool same_file(const struct mapped_file *a, const struct mapped_file *b)
{
	if (!a || !b)
		return a == b;
	if (!a->inode || !b->inode)
		return streq(a->path, b->path) && streq(a->build_id, b->build_id);
	return a->device == b->device && a->inode == b->inode &&
	       (!a->generation || !b->generation || a->generation == b->generation);
}

bool regions_agree(const struct region *a, const struct region *b)
{
	return same_file(a->file, b->file) &&
	       (!a->file || a->start - a->offset == b->start - b->offset);
}

struct origin region_origin(const struct region *region, struct mapping_process mapper)
{
	const struct mapped_file *file = region->file ?: region->original;
	struct origin origin = { .device = file->device,
				 .inode = file->inode,
				 .generation = file->generation };

	mapper.start = region->start;
	mapper.end = region->end;
	mapper.since = region->certain;
	origin.earliest = origin.latest = mapper;

	/* Each copy is a binary of its own. Forks that share the mapping also share its verdict. */
	if (!region->file) {
		uint64_t parts[] = { file->generation, region->start, region->end, region->offset,
				     region->certain };
		struct digest unique = { 0 };

		digest_bytes(&unique, parts, sizeof(parts));
		origin.generation = unique.low;
		origin.copied = true;
		origin.offset = region->offset;
	}
	return origin;
}

static bool overlap(const struct region *a, const struct region *b)
{
	return a->start < b->end && b->start < a->end;
}

static bool covers(const struct region *outer, const struct region *inner)
{
	return outer->start <= inner->start && inner->end <= outer->end;
}

static void widen_blind_spot(struct blind_spot *blind, const struct region *region)
{
	if (!blind->end)
		*blind = (struct blind_spot){ region->start, region->end, region->since };
	blind->start = min(blind->start, region->start);
	blind->end = max(blind->end, region->end);
	blind->since = min(blind->since, region->since);
}

static bool map(struct space **space, const struct region *region, bool has_room)
{
	struct region added = *region;

	added.replaces = false;
	for (size_t i = *space ? (*space)->count : 0; i-- > 0 && !added.replaces;) {
		const struct region *old = &(*space)->regions[i];

		/* A JIT announces the same pages each time it makes them executable again. */
		if (covers(old, region) && regions_agree(old, region))
			return false;
		added.replaces = overlap(old, region) && !regions_agree(old, region);
	}

	*space = own_copy(*space);
	if (!has_room) {
		limit_reached(LIMIT_MAPPINGS);
		if (added.replaces)
			widen_blind_spot(&(*space)->blind, region);
		return false;
	}
	append(*space, &added);
	return added.replaces;
}

bool space_map(struct space **space, const struct region *region)
{
	return map(space, region, true);
}

bool space_map_bounded(struct space **space, const struct region *region)
{
	return map(space, region, !*space || (*space)->count < SPACE_MAX_REGIONS);
}

/*
 * Returns the part of an anonymous region that lies over the newest code of a file. The result has
 * no `original` if no part does.
 */
static struct region suspected_copy(const struct space *space, const struct region *region)
{
	struct region copy = *region;

	for (size_t i = space && !region->file ? space->count : 0; i-- > 0 && !copy.original;) {
		const struct region *old = &space->regions[i];

		if (!overlap(old, region) || !(old->file ?: old->original))
			continue;
		copy.original = old->file ?: old->original;
		copy.start = max(old->start, region->start);
		copy.end = min(old->end, region->end);
		copy.offset = old->offset + (copy.start - old->start);
		copy.replaces = false;
	}
	return copy;
}

/* Anonymous memory that is announced again may hold other code, so it is to be compared anew. */
static void recheck_copies(struct space **space, const struct region *region)
{
	*space = own_copy(*space);
	for (size_t i = 0; i < (*space)->count; i++)
		if ((*space)->regions[i].original && overlap(&(*space)->regions[i], region))
			(*space)->regions[i].certain = region->certain;
}

bool space_map_or_copy(struct space **space, const struct region *region)
{
	struct region copy = suspected_copy(*space, region);
	size_t count = *space ? (*space)->count : 0;
	bool replaced = space_map_bounded(space, region);

	if (!copy.original || !*space)
		return replaced;

	if ((*space)->count > count)
		append(*space, &copy);
	else
		recheck_copies(space, region);
	return replaced;
}

/* Whether a later region, from number `first` on, wholly covered this one before that time. */
static bool covered_before(const struct space *space, size_t index, size_t first, uint64_t time)
{
	for (size_t i = max(index + 1, first); i < space->count; i++)
		if (space->regions[i].certain < time &&
		    covers(&space->regions[i], &space->regions[index]))
			return true;
	return false;
}

void space_resynchronize(struct space **space, const struct space *found, uint64_t since,
			 uint64_t now)
{
	CLEANUP(space_release) struct space *before = space_share(*space);

	/* What is gone may have gone at any time since, and something unseen taken its place. */
	for (size_t i = 0; before && i < before->count; i++) {
		const struct region *old = &before->regions[i];
		const struct region *kept =
			space_find(found, old->start, (struct span){ now, now });

		if ((!kept || !regions_agree(old, kept)) &&
		    !covered_before(before, i, 0, UINT64_MAX))
			space_map(space, &(struct region){ .start = old->start,
							   .end = old->end,
							   .since = since,
							   .certain = now });
	}

	for (size_t i = 0; found && i < found->count; i++) {
		struct region region = found->regions[i];

		region.since = since;
		region.certain = now;
		space_map(space, &region);
	}
}

const struct region *space_find(const struct space *space, uint64_t address, struct span span)
{
	const struct region *found = NULL;

	if (space && address < space->blind.end && address >= space->blind.start &&
	    span.last >= space->blind.since)
		return NULL;

	for (size_t i = space ? space->count : 0; i-- > 0;) {
		const struct region *region = &space->regions[i];

		if (address < region->start || address >= region->end || region->since > span.last)
			continue;
		if (found && !regions_agree(found, region))
			return NULL;

		found = found ?: region;
		if (region->certain <= span.first)
			break;
	}
	return found;
}

uint32_t space_epoch(const struct space *space, uint64_t time)
{
	uint32_t epoch = space ? space->replacements : 0;

	for (size_t i = epoch ? space->count : 0; i-- > 0 && space->regions[i].since > time;)
		epoch -= space->regions[i].replaces;
	return epoch;
}

void space_forget(struct space **space, uint64_t time)
{
	struct space *kept;
	size_t first = 0;

	if (!*space || !(*space)->replacements)
		return;

	/* Starting at the first replacement avoids comparing every region with every other. */
	while (!(*space)->regions[first].replaces)
		first++;

	kept = space_new(*space);
	for (size_t i = 0; i < (*space)->count; i++) {
		struct region region = (*space)->regions[i];

		region.replaces &= region.certain >= time;
		if (!covered_before(*space, i, first, time))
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
