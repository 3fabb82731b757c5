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

/* Each of these takes the block that the reader holds, whose rows go to `rows`. */
typedef void block_decoder(struct decoder *decoder, const struct grid_reader *reader, size_t count,
			   void *rows);

static void decode_places(struct decoder *decoder, const struct grid_reader *reader, size_t count,
			  void *rows)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t mapping =
			optional_row(decoder, decoder->mapping_count, reader->cells[0][i]);
		struct place_key place = {
			.mapping = mapping == NO_ROW ? NO_ROW : decoder->mappings[mapping],
			.context = reader->cells[2][i] & ((1 << CONTEXT_BITS) - 1),
			.flags = reader->cells[2][i] >> CONTEXT_BITS,
		};

		if (place.mapping == LOST_MAPPING) {
			place.mapping = NO_ROW;
			place.flags |= PLACE_UNPLACED;
		}
		place.address = reader->cells[1][i] + place_base(decoder->process, place.mapping);
		if (place.context >= CONTEXT_COUNT)
			reject(decoder);
		((struct place_key *)rows)[i] = place;
	}
}

static void decode_chains(struct decoder *decoder, const struct grid_reader *reader, size_t count,
			  void *rows)
{
	size_t chains = decoder->process->chains.count, places = decoder->process->places.count;

	for (size_t i = 0; i < count; i++) {
		struct chain_key *link = (struct chain_key *)rows + i;

		link->outer = optional_row(decoder, chains + i, reader->cells[0][i]);
		link->place = optional_row(decoder, places, reader->cells[1][i]);
		if (link->place == NO_ROW)
			reject(decoder);
	}
}

/* Decodes one field of the keys of `count` records, which lie `stride` fields apart. */
static void decode_field(struct decoder *decoder, struct key_field field, const uint64_t *cells,
			 size_t count, uint32_t *keys, size_t stride)
{
	const struct process *process = decoder->process;
	uint64_t rows =
		field.target == TARGET_PLACE ? process->places.count : process->chains.count;
	bool is_reference = field.target != TARGET_NOTHING;
	uint64_t lowest = UINT64_MAX, highest = 0;

	for (size_t i = 0; i < count; i++) {
		lowest = min(lowest, cells[i]);
		highest = max(highest, cells[i]);
		keys[i * stride] = cells[i] - is_reference;
	}
	if ((is_reference && highest > rows) || (field.required && !lowest))
		reject(decoder);
}

static void decode_records(struct decoder *decoder, const struct grid_reader *reader, size_t count,
			   void *rows)
{
	const struct record_layout *layout = decoder->layout;
	size_t key_words = layout->key_count / 2, words = key_words + layout->value_count;
	uint64_t *records = rows;

	for (size_t field = 0; field < layout->key_count; field++)
		decode_field(decoder, layout->key[field], reader->cells[field], count,
			     (uint32_t *)rows + field, 2 * words);
	for (size_t word = key_words; word < words; word++)
		for (size_t i = 0; i < count; i++)
			records[i * words + word] = reader->cells[key_words + word][i];
	for (size_t i = 0; layout->is_valid && i < count; i++)
		if (!layout->is_valid(records + i * words))
			reject(decoder);
}

/* Reads a list into `rows`, or passes over it if that is NULL. */
static void decode_list(struct decoder *decoder, const enum grid_base *layout, struct dict *rows,
			block_decoder *decode)
{
	struct grid_reader reader;

	grid_open(&reader, layout, &decoder->in);
	if (!rows)
		return;

	/* Each number takes a byte at least, which bounds what a false count can allocate. */
	rows->rows = allocate_unset(min(reader.rows_left, reader.columns[0].left), rows->row_size);
	for (size_t count; !decoder->in.overrun && (count = grid_read(&reader));
	     rows->count += count)
		decode(decoder, &reader, count, dict_row(rows, rows->count));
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
	AUTO_FREE uint8_t *plain = size <= UNPACKED_LIMIT ? allocate_unset(size, 1) : NULL;
	struct decoder decoder = { .in = cursor_over(plain, size), .process = process };

	if (!plain || !unpack(packed, plain, size))
		return false;

	decode_head(&decoder, find, context);
	decode_list(&decoder, place_layout, kinds ? &process->places : NULL, decode_places);
	decode_list(&decoder, chain_layout, kinds ? &process->chains : NULL, decode_chains);
	for (size_t kind = 0; kind < PROFILE_RECORD_KINDS; kind++) {
		enum grid_base columns[GRID_MAX_COLUMNS + 1];

		if (kind >= KINDS_IN_EVERY_BLOB && !decoder.in.left)
			break;
		decoder.layout = &record_layouts[kind];
		record_columns(decoder.layout, columns);
		decode_list(&decoder, columns, kinds & 1U << kind ? &process->records[kind] : NULL,
			    decode_records);
	}
	if (decoder.in.left &&
	    !traces_decode(&decoder.in, kinds & 1U << PROFILE_WHOLE_TRACES ? process : NULL))
		reject(&decoder);

	free(decoder.mappings);
	return !decoder.in.overrun && !decoder.in.left;
}
