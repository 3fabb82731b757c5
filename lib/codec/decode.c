/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a process's blob of counts. The blob is not trusted, so every reference is checked. */
#include <zstd.h>
#include <zstd_errors.h>

#include "lib/codec/blob.h"
#include "lib/codec/codec.h"

#define UNPACKED_LIMIT GIB

struct decoder {
	struct cursor in; /* its `overrun` flag is set for any kind of damage */
	struct process *process;
	uint32_t *mappings; /* for each mapping in the blob, the process's number for it */
	size_t mapping_count;
	const struct record_layout *layout; /* of the records that are being read */
};

static void reject(struct decoder *decoder)
{
	take_bytes(&decoder->in, UINT64_MAX);
}

/* Turns a reference to one of `count` rows into the row's number, or NO_ROW. */
static uint32_t optional_row(struct decoder *decoder, size_t count, uint64_t reference)
{
	if (reference <= count)
		return reference - 1;
	reject(decoder);
	return NO_ROW;
}

static void decode_place(struct decoder *decoder, const uint64_t *cells, void *row)
{
	uint32_t mapping = optional_row(decoder, decoder->mapping_count, cells[0]);
	struct place_key *place = row;

	place->mapping = mapping == NO_ROW ? NO_ROW : decoder->mappings[mapping];
	place->context = cells[2] & ((1 << CONTEXT_BITS) - 1);
	place->flags = cells[2] >> CONTEXT_BITS;
	if (place->mapping == LOST_MAPPING) {
		place->mapping = NO_ROW;
		place->flags |= PLACE_UNPLACED;
	}
	place->address = cells[1] + place_base(decoder->process, place->mapping);
	if (place->context >= CONTEXT_COUNT)
		reject(decoder);
}

static void decode_chain(struct decoder *decoder, const uint64_t *cells, void *row)
{
	struct chain_key *link = row;

	link->outer = optional_row(decoder, decoder->process->chains.count, cells[0]);
	link->place = optional_row(decoder, decoder->process->places.count, cells[1]);
	if (link->place == NO_ROW)
		reject(decoder);
}

static void decode_record(struct decoder *decoder, const uint64_t *cells, void *row)
{
	const struct record_layout *layout = decoder->layout;
	uint32_t *key = row;

	for (size_t i = 0; i < layout->key_count; i++) {
		if (layout->key[i].target == TARGET_PLACE)
			key[i] = optional_row(decoder, decoder->process->places.count, cells[i]);
		else if (layout->key[i].target == TARGET_CHAIN)
			key[i] = optional_row(decoder, decoder->process->chains.count, cells[i]);
		else
			key[i] = cells[i];
		if (!cells[i] && layout->key[i].required)
			reject(decoder);
	}
	if (layout->is_valid && !layout->is_valid(key))
		reject(decoder);
	memcpy(key + layout->key_count, cells + layout->key_count,
	       layout->value_count * sizeof(*cells));
}

/* Reads a list into `rows`, or passes over it if that is NULL. */
static void decode_list(struct decoder *decoder, const enum grid_base *layout, struct dict *rows,
			void (*decode)(struct decoder *, const uint64_t *cells, void *row))
{
	struct grid_reader reader = grid_open(layout, &decoder->in);

	if (!rows)
		return;

	/* Each number takes a byte at least, which bounds what a false count can allocate. */
	rows->rows = allocate(min(reader.rows_left, reader.columns[0].left), rows->row_size);
	for (; !decoder->in.overrun && grid_next(&reader); rows->count++)
		decode(decoder, reader.row, dict_row(rows, rows->count));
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
		*APPEND(decoder->mappings, decoder->mapping_count) = mapping;
	}
}

static bool unpack(struct cursor packed, uint8_t *plain, size_t size)
{
	size_t result = ZSTD_decompress(plain, size, packed.next, packed.left);

	must(ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? NULL : plain);
	return result == size;
}

bool counts_decode(struct cursor packed, unsigned int kinds, struct process *process,
		   mapping_finder *find, void *context)
{
	uint64_t size =
		packed.left ? ZSTD_getFrameContentSize(packed.next, packed.left) : UINT64_MAX;
	AUTO_FREE uint8_t *plain = size <= UNPACKED_LIMIT ? allocate(size, 1) : NULL;
	struct decoder decoder = { .in = cursor_over(plain, size), .process = process };

	if (!plain || !unpack(packed, plain, size))
		return false;

	decode_head(&decoder, find, context);
	decode_list(&decoder, place_layout, kinds ? &process->places : NULL, decode_place);
	decode_list(&decoder, chain_layout, kinds ? &process->chains : NULL, decode_chain);
	for (size_t kind = 0; kind < PROFILE_RECORD_KINDS; kind++) {
		enum grid_base columns[GRID_MAX_COLUMNS + 1];

		if (kind >= KINDS_IN_EVERY_BLOB && !decoder.in.left)
			break;
		decoder.layout = &record_layouts[kind];
		record_columns(decoder.layout, columns);
		decode_list(&decoder, columns, kinds & 1U << kind ? &process->records[kind] : NULL,
			    decode_record);
	}

	free(decoder.mappings);
	return !decoder.in.overrun && !decoder.in.left;
}
