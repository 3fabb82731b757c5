/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/store/codec.h"

#include <zstd.h>
#include <zstd_errors.h>

#define COMPRESSION_LEVEL 3
#define UNPACKED_LIMIT GIB
#define CONTEXT_BITS 3

/* Row numbers are written plus one, so that NO_ROW is a 0. */
static void put_row(struct buffer *out, uint32_t row)
{
	put_number(out, (uint32_t)(row + 1));
}

static uint64_t place_base(const struct process *process, uint32_t mapping)
{
	return mapping == NO_ROW
		       ? 0
		       : ((struct mapping_key *)dict_row(&process->mappings, mapping))->start;
}

static void encode_places(const struct process *process, struct buffer *out)
{
	put_number(out, process->places.count);
	FOR_EACH(const struct place_key, place, &process->places) {
		put_row(out, place->mapping);
		put_number(out, place->flags << CONTEXT_BITS | place->context);
		put_number(out, place->address - place_base(process, place->mapping));
	}

	put_number(out, process->chains.count);
	FOR_EACH(const struct chain_key, link, &process->chains) {
		put_row(out, link->place);
		put_number(out, link->outer == NO_ROW
					? 0
					: dict_number(&process->chains, link) - link->outer);
	}
}

static void encode_counts(const struct process *process, struct buffer *out)
{
	put_number(out, process->stacks.count);
	FOR_EACH(const struct stack, stack, &process->stacks) {
		put_row(out, stack->key.frames);
		put_number(out, stack->key.flags);
		put_number(out, stack->samples);
		put_number(out, stack->branches);
		put_number(out, stack->mispredicted);
		put_number(out, stack->predicted);
		put_number(out, stack->cycles);
	}

	put_number(out, process->steps.count);
	FOR_EACH(const struct step, step, &process->steps) {
		put_row(out, step->key.from);
		put_row(out, step->key.to);
		put_row(out, step->key.next_from);
		put_row(out, step->key.callers);
		put_row(out, step->key.range_callers);
		put_number(out, step->key.traits);
		put_number(out, step->count);
		if (step->key.traits & TRAIT_TIMED)
			put_number(out, step->cycles);
		if (step->key.traits & TRAIT_BUCKET_MASK)
			put_number(out, step->range_cycles);
	}
}

static void encode_registers(const struct process *process, struct buffer *out)
{
	put_number(out, process->registers.count);
	FOR_EACH(const struct register_values, values, &process->registers) {
		put_row(out, values->key.place);
		put_number(out, values->key.number);
		put_number(out, values->summary.samples);
		put_number(out, values->summary.min);
		put_number(out, values->summary.max);
		put_number(out, values->summary.ever_set);
		put_number(out, values->summary.always_set);
	}
}

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx);

/* With a checksum, since SQLite does not notice damage within a blob. */
static void pack(const struct buffer *plain, struct buffer *out)
{
	CLEANUP(ZSTD_freeCCtx) ZSTD_CCtx *packer = must(ZSTD_createCCtx());
	size_t room = ZSTD_compressBound(plain->size), size;

	ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, true);
	size = ZSTD_compress2(packer, buffer_reserve(out, room), room, plain->data, plain->size);

	/* With room for the worst case, only a want of memory can make it fail. */
	must(ZSTD_isError(size) ? NULL : out);
	buffer_commit(out, size);
}

void counts_encode(const struct process *process, const uint64_t *mapping_ids, struct buffer *out)
{
	AUTO_BUFFER struct buffer plain = { 0 };

	put_number(&plain, COUNTER_COUNT);
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		put_number(&plain, process->books.count[i]);
	put_number(&plain, process->mappings.count);
	for (size_t i = 0; i < process->mappings.count; i++)
		put_number(&plain, mapping_ids[i]);
	encode_places(process, &plain);
	encode_counts(process, &plain);
	encode_registers(process, &plain);
	pack(&plain, out);
}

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

static uint32_t take_optional_row(struct decoder *decoder, const struct numbers *numbers)
{
	uint64_t row = take_number(&decoder->in);

	if (row > numbers->count)
		reject(decoder);
	return row && row <= numbers->count ? numbers->items[row - 1] : NO_ROW;
}

static uint32_t take_row(struct decoder *decoder, const struct numbers *numbers)
{
	uint32_t row = take_optional_row(decoder, numbers);

	if (row == NO_ROW)
		reject(decoder);
	return row;
}

static void decode_place(struct decoder *decoder)
{
	struct place_key place = { .mapping = take_optional_row(decoder, &decoder->mappings) };
	uint64_t kind = take_number(&decoder->in);

	place.context = kind & ((1 << CONTEXT_BITS) - 1);
	place.flags = kind >> CONTEXT_BITS;
	place.address = take_number(&decoder->in) + place_base(decoder->process, place.mapping);
	if (place.context >= CONTEXT_COUNT)
		reject(decoder);
	if (!decoder->in.overrun)
		*APPEND(decoder->places.items, decoder->places.count) =
			dict_add(&decoder->process->places, &place);
}

static void decode_chain(struct decoder *decoder)
{
	struct numbers *chains = &decoder->chains;
	struct chain_key link = { take_row(decoder, &decoder->places), NO_ROW };
	uint64_t back = take_number(&decoder->in);

	if (back > chains->count)
		reject(decoder);
	else if (back)
		link.outer = chains->items[chains->count - back];
	if (!decoder->in.overrun)
		*APPEND(chains->items, chains->count) = dict_add(&decoder->process->chains, &link);
}

static void decode_stack(struct decoder *decoder)
{
	struct stack stack = { .key.frames = take_optional_row(decoder, &decoder->chains) };

	stack.key.flags = take_number(&decoder->in);
	stack.samples = take_number(&decoder->in);
	stack.branches = take_number(&decoder->in);
	stack.mispredicted = take_number(&decoder->in);
	stack.predicted = take_number(&decoder->in);
	stack.cycles = take_number(&decoder->in);
	if (!decoder->in.overrun)
		process_add_stack(decoder->process, &stack);
}

static void decode_step(struct decoder *decoder)
{
	struct step step = { .key.from = take_row(decoder, &decoder->places) };

	step.key.to = take_row(decoder, &decoder->places);
	step.key.next_from = take_optional_row(decoder, &decoder->places);
	step.key.callers = take_optional_row(decoder, &decoder->chains);
	step.key.range_callers = take_optional_row(decoder, &decoder->chains);
	step.key.traits = take_number(&decoder->in);
	step.count = take_number(&decoder->in);
	if (step.key.traits & TRAIT_TIMED)
		step.cycles = take_number(&decoder->in);
	if (step.key.traits & TRAIT_BUCKET_MASK)
		step.range_cycles = take_number(&decoder->in);
	if (TRAIT_BUCKET(step.key.traits) >= BUCKET_COUNT)
		reject(decoder);
	if (!decoder->in.overrun)
		process_add_step(decoder->process, &step);
}

static void decode_register(struct decoder *decoder)
{
	struct register_values values = { .key.place = take_row(decoder, &decoder->places) };

	values.key.number = take_number(&decoder->in);
	values.summary.samples = take_number(&decoder->in);
	values.summary.min = take_number(&decoder->in);
	values.summary.max = take_number(&decoder->in);
	values.summary.ever_set = take_number(&decoder->in);
	values.summary.always_set = take_number(&decoder->in);
	if (values.key.number >= REGISTER_COUNT)
		reject(decoder);
	if (!decoder->in.overrun)
		process_add_register(decoder->process, &values);
}

static void decode_list(struct decoder *decoder, void (*decode)(struct decoder *))
{
	for (uint64_t left = take_number(&decoder->in); left && !decoder->in.overrun; left--)
		decode(decoder);
}

static void decode_head(struct decoder *decoder, mapping_finder *find, void *context)
{
	uint64_t counters = take_number(&decoder->in);

	for (uint64_t i = 0; i < counters && !decoder->in.overrun; i++) {
		uint64_t value = take_number(&decoder->in);

		if (i < COUNTER_COUNT)
			decoder->process->books.count[i] += value;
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
	decode_list(&decoder, decode_place);
	decode_list(&decoder, decode_chain);
	decode_list(&decoder, decode_stack);
	decode_list(&decoder, decode_step);
	decode_list(&decoder, decode_register);

	free(decoder.mappings.items);
	free(decoder.places.items);
	free(decoder.chains.items);
	return !decoder.in.overrun && !decoder.in.left;
}
