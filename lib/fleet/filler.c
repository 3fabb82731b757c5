/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/filler.h"

bool filler_expect(struct filler *filler, bool holds)
{
	filler->row->overrun |= !holds;
	return !filler->row->overrun;
}

const struct target_process *take_target(const struct filler *filler, struct cursor *row)
{
	uint64_t group = take_u64(row);

	return dict_get(&filler->reading->targets, &group);
}

bool filler_aim(struct filler *filler, struct cursor *row, const struct target_process *target)
{
	filler->row = row;
	if (!target)
		return filler_expect(filler, false);

	filler->profile = target->profile;
	filler->process = dict_row(&target->profile->processes, target->number);
	return true;
}

static uint32_t hold_binary(struct filler *filler, uint64_t id)
{
	struct held_key key = { id, filler->profile };
	struct held_binary *held = dict_get(&filler->held, &key);
	struct dict *binaries = &filler->profile->binaries;
	const struct known_binary *known;

	if (held)
		return held->number;

	known = dict_get(&filler->reading->choice.binaries, &id);
	if (!filler_expect(filler, known) || !known)
		return NO_ROW;

	held = dict_put(&filler->held, &key);
	held->number = binaries_add(binaries, &known->binary);
	for (size_t i = 0; i < known->binary.segment_count; i++)
		binary_add_segment(dict_row(binaries, held->number), &known->binary.segments[i]);
	return held->number;
}

/* A sum has no load address, so a file lies where its program headers put it. */
static struct mapping_key mapping_of(const struct profile *profile, uint32_t number,
				     uint64_t offset)
{
	const struct binary *binary = dict_row(&profile->binaries, number);

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct segment *segment = &binary->segments[i];

		if (offset - segment->offset < segment->size)
			return (struct mapping_key){ segment->address,
						     segment->address + segment->size,
						     segment->offset, number };
	}
	return (struct mapping_key){ 0, UINT64_MAX, 0, number };
}

/* The offsets of JIT code are its addresses. */
static bool has_address(const struct binary *binary, uint64_t offset)
{
	return streq(binary->path, JIT_PATH) || binary_address_of(binary, offset, &offset);
}

uint32_t filler_add_place(struct filler *filler, struct spot spot)
{
	uint32_t binary = spot.binary ? hold_binary(filler, spot.binary) : NO_ROW;
	struct place_key place = { spot.offset, NO_ROW, spot.kind & KIND_CONTEXT_MASK,
				   spot.kind >> KIND_FLAGS_SHIFT };

	filler_expect(filler, place.context < CONTEXT_COUNT);
	if (binary != NO_ROW) {
		struct mapping_key mapping = mapping_of(filler->profile, binary, spot.offset);

		place.address = spot.offset - mapping.offset + mapping.start;
		place.mapping = dict_add(&filler->process->mappings, &mapping);
		if (!has_address(dict_row(&filler->profile->binaries, binary), spot.offset))
			place.flags |= PLACE_UNPLACED;
	}
	return dict_add(&filler->process->places, &place);
}

uint32_t filler_add_chain(struct filler *filler, struct cursor frames, uint64_t binary)
{
	AUTO_FREE uint32_t *places = allocate(frames.left, sizeof(*places));
	struct chain_key link = { .outer = NO_ROW };
	size_t count = 0;

	while (frames.left)
		places[count++] = filler_add_place(filler, take_spot(&frames, &binary));
	filler_expect(filler, !frames.overrun);

	while (count) {
		link.place = places[--count];
		link.outer = dict_add(&filler->process->chains, &link);
	}
	return link.outer;
}
