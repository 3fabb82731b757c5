/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A process is added to another in two passes. The first lists the places and chains that its
 * records need. The second adds those, and then the records, in batches.
 */
#include "lib/profile/transfer.h"

#include "lib/profile/program.h"

struct transferred_binary {
	uint32_t number;    /* the binary's number in the profile that is added to */
	bool *used_symbols; /* NULL until a place needs the binary */
};

/* A process's places or chains, and the numbers that they get in the process they are added to. */
struct renumbering {
	uint32_t *numbers; /* NO_ROW for a part that is not needed, and WANTED until it is added */
	uint32_t *wanted;  /* in the order in which they were first needed */
	uint32_t wanted_count;
};

#define WANTED (NO_ROW - 1)

/* One process being added to another. */
struct mover {
	struct transfer *transfer;
	struct process *into;
	const struct process *process;
	uint32_t *mappings; /* each mapping's new number, or NO_ROW until it has been added */
	struct renumbering places;

	/* After the process's own chains comes one for each place, which is its only frame. */
	struct renumbering chains;

	/* The stacks with the frames that they keep, and the totals that stand for the other
	 * frames. */
	struct dict stacks, totals;

	struct dict traces; /* those that were drawn */
};

static uint32_t *new_numbers(uint32_t count)
{
	uint32_t *numbers = allocate_unset(count, sizeof(*numbers));

	return memset(numbers, 0xff, count * sizeof(*numbers));
}

static struct renumbering renumbering_new(uint32_t count)
{
	return (struct renumbering){ new_numbers(count),
				     allocate_unset(count + 1, sizeof(uint32_t)) };
}

/* Whether a part is new is hard to predict, so it is always listed, and then counted only if so. */
static void want(struct renumbering *parts, uint32_t number)
{
	uint32_t count = parts->wanted_count;

	if (number == NO_ROW)
		return;
	parts->wanted[count] = number;
	parts->wanted_count = count + (parts->numbers[number] == NO_ROW);
	parts->numbers[number] = WANTED;
}

static uint32_t renumbered(const struct renumbering *parts, uint32_t number)
{
	return number == NO_ROW ? NO_ROW : parts->numbers[number];
}

static void mover_clear(struct mover *mover)
{
	free(mover->mappings);
	free(mover->places.numbers);
	free(mover->places.wanted);
	free(mover->chains.numbers);
	free(mover->chains.wanted);
	dict_clear(&mover->stacks);
	dict_clear(&mover->totals);
	dict_clear(&mover->traces);
}

static struct chain_key link_of(const struct process *process, uint32_t chain)
{
	if (chain < process->chains.count)
		return *process_chain(process, chain);
	return (struct chain_key){ chain - process->chains.count, NO_ROW };
}

/* Gives the chain that has as many of this one's frames as the detail keeps. */
static uint32_t shortened(const struct process *process, uint32_t chain, enum step_detail detail)
{
	if (detail == STEPS_WHOLE || chain == NO_ROW)
		return chain;
	if (detail == STEPS_ONE_CALLER)
		return process->chains.count + process_chain(process, chain)->place;
	return NO_ROW;
}

/* Lists the links that are not yet wanted, and their places, from the outermost inward. */
static inline void want_chain(struct mover *mover, uint32_t chain)
{
	struct renumbering *chains = &mover->chains;
	uint32_t first = chains->wanted_count;

	if (chain != NO_ROW && chain >= mover->process->chains.count) {
		want(chains, chain);
		want(&mover->places, link_of(mover->process, chain).place);
		return;
	}

	for (; chain != NO_ROW && chains->numbers[chain] == NO_ROW;
	     chain = link_of(mover->process, chain).outer)
		want(chains, chain);

	for (uint32_t low = first, high = chains->wanted_count; low + 1 < high; low++) {
		uint32_t inner = chains->wanted[low];

		chains->wanted[low] = chains->wanted[--high];
		chains->wanted[high] = inner;
	}
	for (uint32_t i = first; i < chains->wanted_count; i++)
		want(&mover->places, link_of(mover->process, chains->wanted[i]).place);
}

static void want_records(struct mover *mover, enum profile_records kind, const struct dict *records,
			 enum step_detail detail)
{
	const struct record_layout *layout = &record_layouts[kind];

	for (uint32_t row = 0; row < records->count; row++) {
		const uint32_t *key = dict_row(records, row);

		for (size_t i = 0; i < layout->key_count; i++) {
			if (layout->key[i].target == TARGET_PLACE)
				want(&mover->places, key[i]);
			else if (layout->key[i].target == TARGET_CHAIN)
				want_chain(mover, shortened(mover->process, key[i], detail));
		}
	}
}

static void want_traces(struct mover *mover)
{
	FOR_EACH(const struct drawn_trace, drawn, &mover->traces) {
		for (size_t i = 0; i < drawn->trace->length; i++) {
			want(&mover->places, trace_edge_at(mover->process, drawn->trace, i)->from);
			want(&mover->places, trace_edge_at(mover->process, drawn->trace, i)->to);
		}
	}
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

static bool is_hidden(const struct mover *mover, const struct place_key *place)
{
	return mover->transfer->hide_kernel && place->context != CONTEXT_USER;
}

/* Gives a place's new key, and adds its mapping and its binary. */
static struct place_key move_place_key(struct mover *mover, uint32_t number)
{
	struct transfer *transfer = mover->transfer;
	struct location location = profile_locate_in_file(transfer->from, mover->process, number);
	struct place_key place = *location.place;
	struct mapping_key mapping;

	if (is_hidden(mover, &place))
		return (struct place_key){ 0, NO_ROW, place.context, PLACE_HIDDEN };
	if (place.mapping == NO_ROW)
		return place;

	if (mover->mappings[place.mapping] == NO_ROW) {
		mapping = *(struct mapping_key *)dict_row(&mover->process->mappings, place.mapping);
		if (location.binary && transfer->into)
			mapping.binary = move_binary(transfer, mapping.binary)->number;
		if (location.binary && process_is_sum(mover->into) &&
		    !process_is_sum(mover->process))
			return program_place(mover->into, transfer->into, mapping.binary,
					     location.offset, place);
		mover->mappings[place.mapping] = dict_add(&mover->into->mappings, &mapping);
	}
	place.mapping = mover->mappings[place.mapping];
	return place;
}

/* Adds the keys of `count` wanted parts, and notes the numbers that they get. */
static void add_batch(struct dict *into, const void *keys, struct renumbering *parts,
		      uint32_t first, uint32_t count)
{
	uint32_t numbers[DICT_BATCH];

	dict_add_batch(into, keys, into->key_size, count, numbers);
	for (uint32_t i = 0; i < count; i++)
		parts->numbers[parts->wanted[first + i]] = numbers[i];
}

static void move_places(struct mover *mover)
{
	struct renumbering *places = &mover->places;

	dict_reserve(&mover->into->places, places->wanted_count);
	for (uint32_t first = 0; first < places->wanted_count; first += DICT_BATCH) {
		uint32_t count = min(places->wanted_count - first, DICT_BATCH);
		struct place_key keys[DICT_BATCH];

		for (uint32_t i = 0; i < count; i++)
			__builtin_prefetch(
				process_place(mover->process, places->wanted[first + i]));
		for (uint32_t i = 0; i < count; i++)
			keys[i] = move_place_key(mover, places->wanted[first + i]);
		add_batch(&mover->into->places, keys, places, first, count);
	}
}

/* Stored places are ordered by address, so in their own order most need no search. */
static void mark_symbols(struct mover *mover)
{
	const struct transfer *transfer = mover->transfer;
	const struct symbol *marked = NULL;
	struct location location = { 0 };

	for (uint32_t place = 0; place < mover->process->places.count; place++) {
		if (mover->places.numbers[place] == NO_ROW ||
		    is_hidden(mover, process_place(mover->process, place)))
			continue;
		profile_relocate(transfer->from, mover->process, place, &location);
		if (!location.symbol || location.symbol == marked)
			continue;
		marked = location.symbol;
		transfer->binaries[dict_number(&transfer->from->binaries, location.binary)]
			.used_symbols[marked - location.binary->symbols] = true;
	}
}

/*
 * A batch ends before a link whose outer chain is in it, since that has no new number yet. Stored
 * chains are ordered by depth, so in their own order that is rare.
 */
static void move_chains(struct mover *mover)
{
	struct renumbering *chains = &mover->chains;

	for (uint32_t chain = 0, listed = 0; listed < chains->wanted_count; chain++) {
		chains->wanted[listed] = chain;
		listed += chains->numbers[chain] == WANTED;
	}

	dict_reserve(&mover->into->chains, chains->wanted_count);
	for (uint32_t first = 0, count; first < chains->wanted_count; first += count) {
		struct chain_key keys[DICT_BATCH];

		for (count = 0; count < min(chains->wanted_count - first, DICT_BATCH); count++) {
			struct chain_key link =
				link_of(mover->process, chains->wanted[first + count]);

			keys[count] = (struct chain_key){ renumbered(&mover->places, link.place),
							  renumbered(chains, link.outer) };
			if (keys[count].outer == WANTED)
				break;
		}
		add_batch(&mover->into->chains, keys, chains, first, count);
	}
}

static void move_records(struct mover *mover, enum profile_records kind, const struct dict *records,
			 enum step_detail detail)
{
	const struct record_layout *layout = &record_layouts[kind];

	for (uint32_t first = 0; first < records->count; first += DICT_BATCH) {
		uint32_t count = min(records->count - first, DICT_BATCH);
		union {
			uint32_t fields[2 * DICT_BATCH * MAX_RECORD_FIELDS];
			uint64_t values[DICT_BATCH * MAX_RECORD_FIELDS];
		} batch;
		size_t stride = records->row_size / sizeof(uint32_t);

		memcpy(&batch, dict_row(records, first), (size_t)count * records->row_size);
		for (size_t i = 0; i < layout->key_count; i++) {
			uint32_t *field = batch.fields + i, *end = field + count * stride;

			for (; layout->key[i].target == TARGET_PLACE && field < end;
			     field += stride)
				*field = renumbered(&mover->places, *field);
			for (; layout->key[i].target == TARGET_CHAIN && field < end;
			     field += stride)
				*field = renumbered(&mover->chains,
						    shortened(mover->process, *field, detail));
		}
		process_add_records(mover->into, kind, &batch, count, mover->transfer->weight);
	}
}

static void keep_stack(struct mover *mover, const struct stack *stack, bool whole)
{
	struct stack *kept = dict_append(&mover->stacks);

	*kept = *stack;
	if (whole || stack->key.frames == NO_ROW)
		return;
	kept->key.frames = shortened(mover->process, stack->key.frames, STEPS_ONE_CALLER);
	kept->key.flags |= STACK_CUT | STACK_SHORTENED;
}

static void keep_stacks_by_function(struct mover *mover)
{
	const struct transfer *transfer = mover->transfer;
	AUTO_STACK_FUNCTIONS struct stack_functions functions =
		stack_functions_of(transfer->from, mover->process, transfer->hide_kernel);

	FOR_EACH(const struct stack, stack, &mover->process->stacks) {
		bool whole = transfer->detail.stacks == STACKS_FREQUENT &&
			     frequent_stacks_have(transfer->frequent, &functions, stack);

		if (!whole && !(stack->key.flags & STACK_SHORTENED))
			stack_functions_add_total(&functions, stack);
		keep_stack(mover, stack, whole);
	}
	FOR_EACH(const struct stack_function, function, &functions.functions)
		if (function->total)
			*(struct function_total *)dict_append(&mover->totals) =
				(struct function_total){ { function->place }, function->total };
}

static void keep_stacks(struct mover *mover)
{
	enum stack_detail detail = mover->transfer->detail.stacks;

	if (detail == STACKS_FUNCTIONS || (detail == STACKS_FREQUENT && mover->transfer->frequent))
		keep_stacks_by_function(mover);
	else
		FOR_EACH(const struct stack, stack, &mover->process->stacks)
			keep_stack(mover, stack, detail != STACKS_INNERMOST);
}

/* Calls `visit` for each list of records that is to be added. */
static void visit_records(struct mover *mover,
			  void (*visit)(struct mover *mover, enum profile_records kind,
					const struct dict *records, enum step_detail detail))
{
	const struct transfer *transfer = mover->transfer;
	unsigned int kinds = detail_record_kinds(&transfer->detail);

	visit(mover, PROFILE_STACKS, &mover->stacks, STEPS_WHOLE);
	visit(mover, PROFILE_FUNCTION_TOTALS, &mover->totals, STEPS_WHOLE);
	for (enum profile_records kind = PROFILE_STACKS + 1; kind < PROFILE_RECORD_KINDS; kind++)
		if (kinds & 1U << kind &&
		    !(transfer->hide_kernel && record_layouts[kind].privileged))
			visit(mover, kind, &mover->process->records[kind], transfer->detail.steps);
}

void transfer_counts(struct transfer *transfer, struct process *into, const struct process *process)
{
	__attribute__((cleanup(mover_clear))) struct mover mover = {
		.transfer = transfer,
		.into = into,
		.process = process,
		.mappings = new_numbers(process->mappings.count),
		.places = renumbering_new(process->places.count),
		.chains = renumbering_new(process->chains.count + process->places.count),
		.stacks = LIST_OF(struct stack),
		.totals = LIST_OF(struct function_total),
	};
	struct counters counters = counters_scaled(process->counters, transfer->weight);

	counters_add(&into->counters, &counters);
	if (detail_record_kinds(&transfer->detail) & 1U << PROFILE_STACKS)
		keep_stacks(&mover);
	if (detail_record_kinds(&transfer->detail) & 1U << PROFILE_WHOLE_TRACES)
		mover.traces = whole_traces_draw(process, transfer->draw);

	/* A whole copy keeps the order of places and chains, by which outputs break ties. */
	if (transfer->detail.stacks == STACKS_WHOLE && transfer->detail.steps == STEPS_WHOLE) {
		for (uint32_t i = 0; i < process->places.count; i++)
			want(&mover.places, i);
		for (uint32_t i = 0; i < process->chains.count; i++)
			want(&mover.chains, i);
	} else {
		visit_records(&mover, want_records);
		want_traces(&mover);
	}

	move_places(&mover);
	if (transfer->into)
		mark_symbols(&mover);
	move_chains(&mover);
	visit_records(&mover, move_records);
	whole_traces_add(into, process, &mover.traces, mover.places.numbers, transfer->weight);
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
