/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/transfer.h"

#include "lib/profile/program.h"

struct transferred_binary {
	uint32_t number;    /* the binary's number in the profile that is added to */
	bool *used_symbols; /* NULL until a place needs the binary */
};

/* One process being added to another. A part's new number is NO_ROW until it has been added. */
struct mover {
	struct transfer *transfer;
	struct process *into;
	const struct process *process;
	uint32_t *mappings;
	uint32_t *places;
	uint32_t *chains;
	uint32_t *lone_chains; /* for each place, the chain that has it as its only frame */
	uint32_t *path;        /* room for the links of one chain */
};

static uint32_t *new_numbers(uint32_t count)
{
	uint32_t *numbers = allocate(count, sizeof(*numbers));

	return memset(numbers, 0xff, count * sizeof(*numbers));
}

/* A binary is copied only if a place needs it, as even its name may be private to another user. */
static struct transferred_binary *move_binary(struct transfer *transfer, uint32_t number)
{
	const struct binary *binary = dict_row(&transfer->from->binaries, number);
	struct dict *binaries = &transfer->into->binaries;
	struct transferred_binary *moved;

	while (transfer->binary_count <= number)
		(void)APPEND(transfer->binaries, transfer->binary_count);
	moved = &transfer->binaries[number];
	if (moved->used_symbols)
		return moved;

	moved->number = binaries_add(binaries, binary);
	moved->used_symbols = allocate(binary->symbol_count, sizeof(bool));
	for (size_t i = 0; i < binary->segment_count; i++)
		binary_add_segment(dict_row(binaries, moved->number), &binary->segments[i]);
	return moved;
}

static uint32_t add_place(struct mover *mover, uint32_t number)
{
	struct transfer *transfer = mover->transfer;
	struct location location = profile_locate(transfer->from, mover->process, number);
	struct place_key place = *location.place;
	struct mapping_key mapping;

	if (transfer->hide_kernel && place.context != CONTEXT_USER)
		place = (struct place_key){ 0, NO_ROW, place.context, PLACE_HIDDEN };
	if (place.mapping == NO_ROW)
		return dict_add(&mover->into->places, &place);

	mapping = *(struct mapping_key *)dict_row(&mover->process->mappings, place.mapping);
	if (location.binary) {
		struct transferred_binary *binary = move_binary(transfer, mapping.binary);

		if (location.symbol)
			binary->used_symbols[location.symbol - location.binary->symbols] = true;
		if (process_is_sum(mover->into) && !process_is_sum(mover->process))
			return program_add_place(mover->into, transfer->into, binary->number,
						 location.offset, place);
		mapping.binary = binary->number;
	}
	if (mover->mappings[place.mapping] == NO_ROW)
		mover->mappings[place.mapping] = dict_add(&mover->into->mappings, &mapping);
	place.mapping = mover->mappings[place.mapping];
	return dict_add(&mover->into->places, &place);
}

static uint32_t move_place(struct mover *mover, uint32_t number)
{
	if (number == NO_ROW)
		return NO_ROW;
	if (mover->places[number] == NO_ROW)
		mover->places[number] = add_place(mover, number);
	return mover->places[number];
}

/* Goes outward to the first link that has been added, and then adds the others inward from it. */
static uint32_t move_chain(struct mover *mover, uint32_t number)
{
	size_t count = 0;
	uint32_t moved;

	for (; number != NO_ROW && mover->chains[number] == NO_ROW;
	     number = process_chain(mover->process, number)->outer)
		mover->path[count++] = number;

	moved = number == NO_ROW ? NO_ROW : mover->chains[number];
	while (count) {
		uint32_t link = mover->path[--count];
		uint32_t place = move_place(mover, process_chain(mover->process, link)->place);

		moved = dict_add(&mover->into->chains, &(struct chain_key){ place, moved });
		mover->chains[link] = moved;
	}
	return moved;
}

static uint32_t move_innermost(struct mover *mover, uint32_t number)
{
	uint32_t place;

	if (number == NO_ROW)
		return NO_ROW;

	place = process_chain(mover->process, number)->place;
	if (mover->lone_chains[place] == NO_ROW)
		mover->lone_chains[place] =
			dict_add(&mover->into->chains,
				 &(struct chain_key){ move_place(mover, place), NO_ROW });
	return mover->lone_chains[place];
}

static uint32_t move_callers(struct mover *mover, uint32_t chain)
{
	switch (mover->transfer->detail.steps) {
	case STEPS_WHOLE:
		return move_chain(mover, chain);
	case STEPS_ONE_CALLER:
		return move_innermost(mover, chain);
	default:
		return NO_ROW;
	}
}

static void move_records(struct mover *mover, enum profile_records kind)
{
	const struct record_layout *layout = &record_layouts[kind];
	const struct dict *records = &mover->process->records[kind];

	if (mover->transfer->hide_kernel && layout->privileged)
		return;

	for (uint32_t row = 0; row < records->count; row++) {
		const uint32_t *record = dict_row(records, row);
		uint32_t key[MAX_KEY_FIELDS];

		for (size_t i = 0; i < layout->key_count; i++) {
			if (layout->key[i].target == TARGET_PLACE)
				key[i] = move_place(mover, record[i]);
			else if (layout->key[i].target == TARGET_CHAIN)
				key[i] = move_callers(mover, record[i]);
			else
				key[i] = record[i];
		}
		process_add_record(mover->into, kind, key, record_values(records, record),
				   mover->transfer->weight);
	}
}

static void move_stack(struct mover *mover, const struct stack *stack, bool whole)
{
	struct stack_key key = stack->key;

	if (whole || key.frames == NO_ROW) {
		key.frames = move_chain(mover, key.frames);
	} else {
		key.frames = move_innermost(mover, key.frames);
		key.flags |= STACK_CUT | STACK_SHORTENED;
	}
	process_add_record(mover->into, PROFILE_STACKS, &key, &stack->samples,
			   mover->transfer->weight);
}

static void move_stacks_by_function(struct mover *mover)
{
	const struct transfer *transfer = mover->transfer;
	AUTO_STACK_FUNCTIONS struct stack_functions functions =
		stack_functions_of(transfer->from, mover->process, transfer->hide_kernel);

	FOR_EACH(const struct stack, stack, &mover->process->stacks) {
		bool whole = transfer->detail.stacks == STACKS_FREQUENT &&
			     frequent_stacks_have(transfer->frequent, &functions, stack);

		if (!whole && !(stack->key.flags & STACK_SHORTENED))
			stack_functions_add_total(&functions, stack);
		move_stack(mover, stack, whole);
	}
	FOR_EACH(const struct stack_function, function, &functions.functions)
		if (function->total)
			process_add_record(
				mover->into, PROFILE_FUNCTION_TOTALS,
				&(struct function_total_key){ move_place(mover, function->place) },
				&function->total, transfer->weight);
}

static void move_stacks(struct mover *mover)
{
	enum stack_detail detail = mover->transfer->detail.stacks;

	if (detail == STACKS_FUNCTIONS || (detail == STACKS_FREQUENT && mover->transfer->frequent))
		move_stacks_by_function(mover);
	else
		FOR_EACH(const struct stack, stack, &mover->process->stacks)
			move_stack(mover, stack, detail != STACKS_INNERMOST);
}

void transfer_counts(struct transfer *transfer, struct process *into, const struct process *process)
{
	AUTO_FREE uint32_t *mappings = new_numbers(process->mappings.count);
	AUTO_FREE uint32_t *places = new_numbers(process->places.count);
	AUTO_FREE uint32_t *chains = new_numbers(process->chains.count);
	AUTO_FREE uint32_t *lone_chains = new_numbers(process->places.count);
	AUTO_FREE uint32_t *path = allocate(process->chains.count, sizeof(*path));
	struct mover mover = {
		transfer, into, process, mappings, places, chains, lone_chains, path
	};
	struct counters counters = counters_scaled(process->counters, transfer->weight);
	unsigned int kinds = detail_record_kinds(&transfer->detail);

	counters_add(&into->counters, &counters);

	/* A whole copy keeps the order of places and chains, by which outputs break ties. */
	if (transfer->detail.stacks == STACKS_WHOLE && transfer->detail.steps == STEPS_WHOLE) {
		for (uint32_t i = 0; i < process->places.count; i++)
			move_place(&mover, i);
		for (uint32_t i = 0; i < process->chains.count; i++)
			move_chain(&mover, i);
	}

	if (kinds & 1U << PROFILE_STACKS)
		move_stacks(&mover);
	for (enum profile_records kind = PROFILE_STACKS + 1; kind < PROFILE_RECORD_KINDS; kind++)
		if (kinds & 1U << kind)
			move_records(&mover, kind);
}

void transfer_finish(struct transfer *transfer)
{
	for (size_t i = 0; i < transfer->binary_count; i++) {
		struct transferred_binary *binary = &transfer->binaries[i];

		if (binary->used_symbols)
			binary_copy_symbols(dict_row(&transfer->into->binaries, binary->number),
					    dict_row(&transfer->from->binaries, i),
					    binary->used_symbols);
		free(binary->used_symbols);
	}
	free_pointer(&transfer->binaries);
	transfer->binary_count = 0;
}
