/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/fleet/rows.h"

/* The server merges thousands of rows at a time, so one must not be large. */
#define ITEMS_A_ROW 256

struct encoder {
	struct block *block;
	const struct row_head *head;
	const struct process *process;
	const struct spot *spots;
	struct buffer frames;
};

/* The steps that lead from one binary and area to another. */
struct route {
	struct route_key {
		uint64_t from_binary, to_binary;
		uint64_t from_area, to_area, end_area;
	} key;
	const struct step **steps;
	size_t count;
};

struct flat_count {
	struct flat_step key;
	uint64_t count;
};

void put_day_head(struct block *block, const struct row_head *head)
{
	block_number(block, head->day);
	block_number(block, head->machine);
}

void put_window_head(struct block *block, const struct row_head *head)
{
	put_day_head(block, head);
	block_number(block, head->time);
	block_number(block, head->upload);
}

void put_process_head(struct block *block, const struct row_head *head)
{
	put_window_head(block, head);
	block_number(block, head->process);
	block_number(block, head->series);
}

static void add_frames(struct encoder *encoder, size_t ahead, uint32_t chain, uint64_t binary)
{
	encoder->frames.size = 0;
	CHAIN_FOR_EACH(link, encoder->process, chain)
		put_spot(&encoder->frames, &encoder->spots[link->place], &binary);
	block_add_bytes(encoder->block, ahead, encoder->frames.data, encoder->frames.size);
}

static uint32_t traits_of(const struct step_key *key)
{
	return key->traits | (key->next_from == NO_ROW ? 0 : TRAIT_HAS_RANGE);
}

static struct flat_step flatten(const struct spot *spots, const struct step_key *key)
{
	return (struct flat_step){ spots[key->from].offset, spots[key->to].offset,
				   key->next_from == NO_ROW ? 0 : spots[key->next_from].offset,
				   traits_of(key) & OPTIMIZER_TRAITS };
}

/* Callers and cycles split a step into several. Summed here, they spare each export that work. */
static void put_flat_counts(struct encoder *encoder, uint64_t route,
			    const struct step *const *steps, size_t count)
{
	AUTO_DICT struct dict sums = DICT_OF(struct flat_count);

	for (size_t i = 0; i < count; i++) {
		struct flat_step flat = flatten(encoder->spots, &steps[i]->key);
		struct flat_count *sum = dict_put(&sums, &flat);

		sum->count += steps[i]->count;
	}
	FOR_EACH(const struct flat_count, sum, &sums) {
		block_add_number(encoder->block, 0, flat_step_id(route, &sum->key));
		block_add_number(encoder->block, 1, sum->count);
	}
	block_end_arrays(encoder->block, 2);
}

/* Gives how many arrays it added to. */
static size_t add_step(struct encoder *encoder, const struct step *step)
{
	const struct step_key *key = &step->key;
	const struct spot *spots = encoder->spots;
	struct block *block = encoder->block;
	struct flat_step flat = flatten(spots, key);
	size_t ahead = 0;

	block_add_number(block, ahead++, flat.from);
	block_add_number(block, ahead++, flat.to);
	block_add_number(block, ahead++, flat.end);
	block_add_number(block, ahead++, traits_of(key));
	add_frames(encoder, ahead++, key->callers, spots[key->from].binary);
	if (key->range_callers == key->callers && key->callers != NO_ROW)
		block_add_bytes(block, ahead++, &(uint8_t){ SAME_CALLERS }, 1);
	else
		add_frames(encoder, ahead++, key->range_callers, spots[key->from].binary);
	block_add_number(block, ahead++, step->count);
	block_add_number(block, ahead++, step->cycles);
	block_add_number(block, ahead++, step->range_cycles);
	return ahead;
}

static void put_route(struct encoder *encoder, const struct route *route)
{
	struct block *block = encoder->block;
	struct digest id = { 0 };

	digest_bytes(&id, &route->key, sizeof(route->key));
	for (size_t first = 0; first < route->count; first += ITEMS_A_ROW) {
		size_t end = min(first + ITEMS_A_ROW, route->count), arrays = 0;
		uint64_t branches = 0;

		for (size_t i = first; i < end; i++)
			branches += route->steps[i]->count;
		put_process_head(block, encoder->head);
		block_number(block, route->key.from_binary);
		block_number(block, route->key.to_binary);
		block_number(block, route->key.from_area);
		block_number(block, route->key.to_area);
		block_number(block, route->key.end_area);
		block_number(block, id.low);
		block_number(block, first / ITEMS_A_ROW);
		block_number(block, branches);
		put_flat_counts(encoder, id.low, route->steps + first, end - first);
		for (size_t i = first; i < end; i++)
			arrays = add_step(encoder, route->steps[i]);
		block_end_arrays(block, arrays);
	}
}

/* A range lies within one mapping, so it ends in the binary that it begins in. */
static struct route_key route_of(const struct spot *spots, const struct step_key *step)
{
	const struct spot *from = &spots[step->from], *to = &spots[step->to];
	const struct spot *end = step->next_from == NO_ROW ? to : &spots[step->next_from];

	return (struct route_key){ from->binary, to->binary, spot_area(from), spot_area(to),
				   spot_area(end) };
}

static void put_steps(struct encoder *encoder)
{
	AUTO_DICT struct dict routes = DICT_OF(struct route);
	struct route *route = NULL;

	FOR_EACH(const struct step, step, &encoder->process->steps) {
		struct route_key key = route_of(encoder->spots, &step->key);

		if (!route || memcmp(&route->key, &key, sizeof(key)) != 0)
			route = dict_put(&routes, &key);
		*APPEND(route->steps, route->count) = step;
	}
	FOR_EACH(struct route, each, &routes) {
		put_route(encoder, each);
		free(each->steps);
	}
}

static size_t add_stack(struct encoder *encoder, const struct stack *stack)
{
	struct block *block = encoder->block;
	size_t ahead = 0;

	add_frames(encoder, ahead++, stack->key.frames, 0);
	block_add_number(block, ahead++, stack->key.flags);
	block_add_number(block, ahead++, stack->samples);
	block_add_number(block, ahead++, stack->branches);
	block_add_number(block, ahead++, stack->mispredicted);
	block_add_number(block, ahead++, stack->predicted);
	block_add_number(block, ahead++, stack->cycles);
	return ahead;
}

static void put_stacks(struct encoder *encoder)
{
	const struct dict *stacks = &encoder->process->stacks;

	for (uint32_t first = 0; first < stacks->count; first += ITEMS_A_ROW) {
		size_t arrays = 0;

		put_process_head(encoder->block, encoder->head);
		block_number(encoder->block, first / ITEMS_A_ROW);
		for (uint32_t i = first; i < min(first + ITEMS_A_ROW, stacks->count); i++)
			arrays = add_stack(encoder, dict_row(stacks, i));
		block_end_arrays(encoder->block, arrays);
	}
}

/* A file that is mapped twice gives two places one spot, so a row's number is its key. */
static void put_registers(struct encoder *encoder)
{
	const struct dict *registers = &encoder->process->registers;
	struct block *block = encoder->block;

	FOR_EACH(const struct register_values, values, registers) {
		encoder->frames.size = 0;
		put_spot(&encoder->frames, &encoder->spots[values->key.place], &(uint64_t){ 0 });
		put_process_head(block, encoder->head);
		block_number(block, dict_number(registers, values));
		block_bytes(block, encoder->frames.data, encoder->frames.size);
		block_number(block, values->key.number);
		block_number(block, values->summary.samples);
		block_number(block, values->summary.min);
		block_number(block, values->summary.max);
		block_number(block, values->summary.ever_set);
		block_number(block, values->summary.always_set);
	}
}

void put_counts(struct block blocks[TABLE_COUNT], const struct row_head *head,
		const struct process *process, const struct spot *spots)
{
	struct encoder encoder = { &blocks[TABLE_STEPS], head, process, spots };

	put_steps(&encoder);
	encoder.block = &blocks[TABLE_STACKS];
	put_stacks(&encoder);
	encoder.block = &blocks[TABLE_REGISTERS];
	put_registers(&encoder);
	buffer_clear(&encoder.frames);
}
