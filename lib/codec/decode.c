/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a process's blob of counts, which may hold anything. */
#include <zstd.h>
#include <zstd_errors.h>

#include "lib/codec/blob.h"
#include "lib/codec/codec.h"

#define UNPACKED_LIMIT GIB

/* The process's numbers for the rows that have been read so far. */
struct numbers {
	uint32_t *items;
	size_t count;
};

struct decoder {
	struct cursor in; /* its `overrun` stands for any damage */
	struct process *process;
	struct numbers mappings, places, chains;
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

static uint32_t place_row(struct decoder *decoder, uint64_t reference)
{
	if (!reference)
		reject(decoder);
	return optional_row(decoder, &decoder->places, reference);
}

static uint32_t chain_row(struct decoder *decoder, uint64_t reference)
{
	return optional_row(decoder, &decoder->chains, reference);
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
	struct chain_key link = { place_row(decoder, row[1]), chain_row(decoder, row[0]) };

	if (!decoder->in.overrun)
		*APPEND(decoder->chains.items, decoder->chains.count) =
			dict_add(&decoder->process->chains, &link);
}

static void decode_stack(struct decoder *decoder, const uint64_t *row)
{
	struct stack stack = {
		.key = { .frames = chain_row(decoder, row[0]), .flags = row[1] },
		.samples = row[2],
		.branches = row[3],
		.mispredicted = row[4],
		.predicted = row[5],
		.cycles = row[6],
	};

	if (!decoder->in.overrun)
		process_add_stack(decoder->process, &stack);
}

static void decode_step(struct decoder *decoder, const uint64_t *row)
{
	struct step step = {
		.key = { .from = place_row(decoder, row[0]),
			 .to = place_row(decoder, row[1]),
			 .next_from = optional_row(decoder, &decoder->places, row[2]),
			 .callers = chain_row(decoder, row[3]),
			 .range_callers = chain_row(decoder, row[4]),
			 .traits = row[5] },
		.count = row[6],
		.cycles = row[7],
		.range_cycles = row[8],
	};

	if (TRAIT_BUCKET(step.key.traits) >= BUCKET_COUNT)
		reject(decoder);
	if (!decoder->in.overrun)
		process_add_step(decoder->process, &step);
}

static void decode_register(struct decoder *decoder, const uint64_t *row)
{
	struct register_values values = {
		.key = { .place = place_row(decoder, row[0]), .number = row[1] },
		.summary = { .samples = row[2],
			     .min = row[3],
			     .max = row[4],
			     .ever_set = row[5],
			     .always_set = row[6] },
	};

	if (values.key.number >= REGISTER_COUNT)
		reject(decoder);
	if (!decoder->in.overrun)
		process_add_register(decoder->process, &values);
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
	decode_list(&decoder, stack_layout, decode_stack);
	decode_list(&decoder, step_layout, decode_step);
	decode_list(&decoder, register_layout, decode_register);

	free(decoder.mappings.items);
	free(decoder.places.items);
	free(decoder.chains.items);
	return !decoder.in.overrun && !decoder.in.left;
}
