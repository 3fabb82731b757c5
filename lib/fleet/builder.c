/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/builder.h"

#include "lib/fleet/schema.h"
#include "lib/profile/program.h"

/* The number that a binary has in one profile. */
struct held_binary {
	struct held_key {
		uint64_t id;
		struct profile *profile;
	} key;
	uint32_t number;
};

bool builder_expect(struct profile_builder *builder, bool holds)
{
	builder->row->overrun |= !holds;
	return !builder->row->overrun;
}

const struct target_process *take_target(const struct profile_builder *builder, struct cursor *row)
{
	uint64_t group = take_u64(row);

	return dict_get(&builder->reader->targets, &group);
}

bool builder_start_row(struct profile_builder *builder, struct cursor *row,
		       const struct target_process *target)
{
	builder->row = row;
	if (!target)
		return builder_expect(builder, false);

	builder->profile = target->profile;
	builder->process = dict_row(&target->profile->processes, target->number);
	return true;
}

static uint32_t hold_binary(struct profile_builder *builder, uint64_t id)
{
	struct held_key key = { id, builder->profile };
	struct held_binary *held = dict_get(builder->held, &key);
	struct dict *binaries = &builder->profile->binaries;
	const struct known_binary *known;

	if (held)
		return held->number;

	known = dict_get(&builder->reader->chosen.binaries, &id);
	if (!builder_expect(builder, known) || !known)
		return NO_ROW;

	held = dict_put(builder->held, &key);
	held->number = binaries_add(binaries, &known->binary);
	for (size_t i = 0; i < known->binary.segment_count; i++)
		binary_add_segment(dict_row(binaries, held->number), &known->binary.segments[i]);
	return held->number;
}

uint32_t builder_add_place(struct profile_builder *builder, struct file_place file_place)
{
	uint32_t binary = file_place.binary ? hold_binary(builder, file_place.binary) : NO_ROW;
	struct place_key place = { .address = file_place.offset,
				   .mapping = NO_ROW,
				   .context = file_place.kind & KIND_CONTEXT_MASK,
				   .flags = file_place.kind >> KIND_FLAGS_SHIFT };

	builder_expect(builder, place.context < CONTEXT_COUNT);
	if (binary != NO_ROW)
		place = program_place(builder->process, builder->profile, binary, file_place.offset,
				      place);
	return dict_add(&builder->process->places, &place);
}

uint32_t builder_add_chain(struct profile_builder *builder, struct cursor frames, uint64_t binary)
{
	AUTO_FREE uint32_t *places = allocate(frames.left, sizeof(*places));
	struct chain_key link = { .outer = NO_ROW };
	size_t count = 0;

	while (frames.left)
		places[count++] = builder_add_place(builder, take_file_place(&frames, &binary));
	builder_expect(builder, !frames.overrun);

	while (count) {
		link.place = places[--count];
		link.outer = dict_add(&builder->process->chains, &link);
	}
	return link.outer;
}

int builder_read_sums(struct profile_builder *builder, struct window_query query, const char *key,
		      row_visitor *visit)
{
	const char *group = builder->reader->group;
	AUTO_FREE char *columns = xasprintf("%s, %s, %s", group, key, query.columns);
	AUTO_FREE char *rest = xasprintf("GROUP BY %s, %s ORDER BY %s, %s", group, key, group, key);

	query.columns = columns;
	query.rest = rest;
	query.sums = true;
	return window_set_select(&builder->reader->chosen, &query, visit, builder);
}

/* Adds a row's symbol to each profile that holds its binary. */
static void take_symbol(struct cursor *row, void *context)
{
	struct profile_builder *builder = context;
	const struct profiles *profiles = builder->reader->profiles;
	uint64_t id = take_u64(row), offset = take_u64(row), size = take_u64(row);
	AUTO_FREE char *name = take_string(row);

	for (size_t i = 0; i < profiles->count; i++) {
		struct profile *profile = profiles->items[i];
		const struct held_binary *held =
			dict_get(builder->held, &(struct held_key){ id, profile });

		if (held)
			binary_add_symbol(dict_row(&profile->binaries, held->number), offset, size,
					  name);
	}
}

static int read_symbols(struct profile_builder *builder)
{
	const struct fleet_reader *reader = builder->reader;
	AUTO_ID_SET struct id_set held = WANTED_SET;
	struct window_query query = {
		.columns = "binary_id, file_offset, argMax(size, name), max(name)",
		.table = "symbols",
		.rest = "GROUP BY binary_id, file_offset ORDER BY binary_id, file_offset",
		.wanted = reader->focus ? &reader->subjects : &held
	};

	FOR_EACH(const struct held_binary, binary, builder->held)
		*APPEND(held.ids, held.count) = binary->key.id;
	return window_set_select_names(&reader->chosen, &query, take_symbol, builder);
}

int read_fleet_counts(struct fleet_reader *reader)
{
	AUTO_DICT struct dict held = DICT_OF(struct held_binary);
	struct profile_builder builder = { .reader = reader, .held = &held };

	for (size_t i = 0; i < TABLE_COUNT; i++) {
		int r = fleet_tables[i].read_records ? fleet_tables[i].read_records(&builder) : 0;

		if (r < 0)
			return r;
	}
	return read_symbols(&builder);
}
