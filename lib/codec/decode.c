/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a process's blob of counts. The blob is not trusted, so every reference is checked. */
#include <zstd.h>
#include <zstd_errors.h>

#include "lib/codec/blob.h"
#include "lib/codec/codec.h"

#define UNPACKED_LIMIT GIB

/* For each row of a list that has been read so far, the row number that it got in the process. */
struct numbers {
	uint32_t *items;
	size_t count;
};

struct decoder {
	struct cursor in; /* its `overrun` flag is set for any kind of damage */
	struct process *process;
	struct numbers mappings, places, chains;
	enum profile_records kind; /* of the list that is being read */
};

static void reject(struct decoder *decoder)
{
	take_bytes(&decoder->in, UINT64_MAX);
}

static uint32_t optional_row(struct decoder *decoder, const struct numbers *numbers,
			     uint64_t reference)
{
	if (reference > numbers->count)
		reject(decoder);
	return reference && reference <= numbers->count ? numbers->items[reference - 1] : NO_ROW;
}

static void decode_place(struct decoder *decoder, const uint64_t *row)
{
	struct place_key place = {
		.mapping = optional_row(decoder, &decoder->mappings, row[0]),
		.context = row[2] & ((1 << CONTEXT_BITS) - 1),
		.flags = row[2] >> CONTEXT_BITS,
	};

	if (place.mapping == LOST_MAPPING) {
		place.mapping = NO_ROW;
		place.flags |= PLACE_UNPLACED;
	}
	place.address = row[1] + place_base(decoder->process, place.mapping);
	if (place.context >= CONTEXT_COUNT)
		reject(decoder);
	if (!decoder->in.overrun)
		*APPEND(decoder->places.items, decoder->places.count) =
			dict_add(&decoder->process->places, &place);
}

static void decode_chain(struct decoder *decoder, const uint64_t *row)
{
	struct chain_key link = { .place = optional_row(decoder, &decoder->places, row[1]),
				  .outer = optional_row(decoder, &decoder->chains, row[0]) };

	if (link.place == NO_ROW)
		reject(decoder);
	if (!decoder->in.overrun)
		*APPEND(decoder->chains.items, decoder->chains.count) =
			dict_add(&decoder->process->chains, &link);
}

static void decode_record(struct decoder *decoder, const uint64_t *row)
{
	const struct record_layout *layout = &record_layouts[decoder->kind];
	uint32_t key[MAX_KEY_FIELDS];

	for (size_t i = 0; i < layout->key_count; i++) {
		if (layout->key[i].target == TARGET_PLACE)
			key[i] = optional_row(decoder, &decoder->places, row[i]);
		else if (layout->key[i].target == TARGET_CHAIN)
			key[i] = optional_row(decoder, &decoder->chains, row[i]);
		else
			key[i] = row[i];
		if (!row[i] && layout->key[i].required)
			reject(decoder);
	}
	if (layout->is_valid && !layout->is_valid(key))
		reject(decoder);
	if (!decoder->in.overrun)
		process_add_record(decoder->process, decoder->kind, key, row + layout->key_count,
				   1);
}

static void decode_list(struct decoder *decoder, const enum grid_base *layout,
			void (*decode)(struct decoder *, const uint64_t *row))
{
	struct grid_reader reader = grid_open(layout, &decoder->in);

	while (!decoder->in.overrun && grid_next(&reader))
		decode(decoder, reader.row);
	if (!grid_was_whole(&reader))
		reject(decoder);
}

static void decode_head(struct decoder *decoder, mapping_finder *find, void *context)
{
	uint64_t counters = take_number(&decoder->in);

	for (uint64_t i = 0; i < counters && !decoder->in.overrun; i++) {
		uint64_t value = take_number(&decoder->in);

		if (i < COUNTER_COUNT)
			decoder->process->counters.count[i] += value;
	}

	for (uint64_t left = take_number(&decoder->in); left && !decoder->in.overrun; left--) {
		uint32_t mapping = find(take_number(&decoder->in), context);

		if (mapping == NO_ROW)
			reject(decoder);
		*APPEND(decoder->mappings.items, decoder->mappings.count) = mapping;
	}
}

static bool unpack(struct cursor packed, uint8_t *plain, size_t size)
{
	size_t result = ZSTD_decompress(plain, size, packed.next, packed.left);

	must(ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? NULL : plain);
	return result == size;
}

bool counts_decode(struct cursor packed, struct process *process, mapping_finder *find,
		   void *context)
{
	uint64_t size =
		packed.left ? ZSTD_getFrameContentSize(packed.next, packed.left) : UINT64_MAX;
	AUTO_FREE uint8_t *plain = size <= UNPACKED_LIMIT ? allocate(size, 1) : NULL;
	struct decoder decoder = { .in = cursor_over(plain, size), .process = process };

	if (!plain || !unpack(packed, plain, size))
		return false;

	decode_head(&decoder, find, context);
	decode_list(&decoder, place_layout, decode_place);
	decode_list(&decoder, chain_layout, decode_chain);
	for (; decoder.kind < PROFILE_RECORD_KINDS; decoder.kind++) {
		enum grid_base columns[GRID_MAX_COLUMNS + 1];

		record_columns(&record_layouts[decoder.kind], columns);
		decode_list(&decoder, columns, decode_record);
	}

	free(decoder.mappings.items);
	free(decoder.places.items);
	free(decoder.chains.items);
	return !decoder.in.overrun && !decoder.in.left;
}
