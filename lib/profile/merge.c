/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/merge.h"

/* One process being added to another, with the new numbers of its parts. */
struct transfer {
	struct profile *into_profile;
	const struct profile *profile;
	struct process *into;
	const struct process *process;
	bool hide_kernel;
	bool stacks_only;
	uint64_t weight;
	uint32_t *binaries; /* each binary's new number plus one; 0 until it is needed */
	uint32_t *places;
	uint32_t *chains;
	const struct symbol *last_symbol;
};

static uint32_t renumber(const uint32_t *numbers, uint32_t number)
{
	return number == NO_ROW ? NO_ROW : numbers[number];
}

/* A binary is copied only if a place needs it, as even its name may be private to another user. */
static uint32_t transfer_binary(struct transfer *transfer, uint32_t number)
{
	const struct binary *binary = dict_row(&transfer->profile->binaries, number);
	struct dict *binaries = &transfer->into_profile->binaries;
	struct binary *into;

	if (transfer->binaries[number])
		return transfer->binaries[number] - 1;

	into = dict_row(binaries, binaries_add(binaries, binary));
	for (size_t i = 0; i < binary->segment_count; i++)
		binary_add_segment(into, &binary->segments[i]);
	transfer->binaries[number] = dict_number(binaries, into) + 1;
	return dict_number(binaries, into);
}

static void transfer_symbol(struct transfer *transfer, uint32_t place, uint32_t binary)
{
	const struct symbol *symbol =
		profile_locate(transfer->profile, transfer->process, place).symbol;

	if (symbol && symbol != transfer->last_symbol)
		binary_add_symbol(dict_row(&transfer->into_profile->binaries, binary),
				  symbol->offset, symbol->size, symbol->name);
	transfer->last_symbol = symbol;
}

static uint32_t transfer_place(struct transfer *transfer, uint32_t number)
{
	struct place_key place = *process_place(transfer->process, number);
	struct mapping_key mapping;

	if (transfer->hide_kernel && place.context != CONTEXT_USER)
		place = (struct place_key){ 0, NO_ROW, place.context, PLACE_HIDDEN };

	if (place.mapping != NO_ROW) {
		mapping = *(struct mapping_key *)dict_row(&transfer->process->mappings,
							  place.mapping);
		if (mapping.binary != NO_ROW) {
			mapping.binary = transfer_binary(transfer, mapping.binary);
			transfer_symbol(transfer, number, mapping.binary);
		}
		place.mapping = dict_add(&transfer->into->mappings, &mapping);
	}
	return dict_add(&transfer->into->places, &place);
}

static void transfer_records(const struct transfer *transfer, enum profile_records kind)
{
	const struct record_layout *layout = &record_layouts[kind];
	const struct dict *records = &transfer->process->records[kind];
	const uint32_t *numbers[TARGET_COUNT] = {
		[TARGET_PLACE] = transfer->places, [TARGET_CHAIN] = transfer->chains
	};

	if ((transfer->stacks_only && kind != PROFILE_STACKS) ||
	    (transfer->hide_kernel && layout->privileged))
		return;

	for (uint32_t row = 0; row < records->count; row++) {
		const uint32_t *record = dict_row(records, row);
		uint32_t key[MAX_KEY_FIELDS];

		for (size_t i = 0; i < layout->key_count; i++) {
			const uint32_t *new_numbers = numbers[layout->key[i].target];

			key[i] = new_numbers ? renumber(new_numbers, record[i]) : record[i];
		}
		process_add_record(transfer->into, kind, key, record_values(records, record),
				   transfer->weight);
	}
}

/* Sets the new number to NO_ROW for each place and chain that no stack uses, so it is skipped. */
static void mark_stackless(const struct transfer *transfer)
{
	const struct process *process = transfer->process;

	memset(transfer->places, 0xff, process->places.count * sizeof(*transfer->places));
	memset(transfer->chains, 0xff, process->chains.count * sizeof(*transfer->chains));
	FOR_EACH(const struct stack, stack, &process->stacks)
		CHAIN_FOR_EACH(link, process, stack->key.frames) {
			transfer->chains[dict_number(&process->chains, link)] = 0;
			transfer->places[link->place] = 0;
		}
}

static void transfer_process(struct transfer *transfer, const struct process *process)
{
	AUTO_FREE uint32_t *places = allocate(process->places.count, sizeof(*places));
	AUTO_FREE uint32_t *chains = allocate(process->chains.count, sizeof(*chains));
	struct process *into = processes_put(&transfer->into_profile->processes, &process->key);
	struct counters counters = counters_scaled(process->counters, transfer->weight);

	transfer->process = process;
	transfer->into = into;
	transfer->places = places;
	transfer->chains = chains;

	process_describe(into, process);
	counters_add(&into->counters, &counters);

	if (transfer->stacks_only)
		mark_stackless(transfer);
	for (uint32_t i = 0; i < process->places.count; i++)
		if (places[i] != NO_ROW)
			places[i] = transfer_place(transfer, i);
	for (uint32_t i = 0; i < process->chains.count; i++) {
		const struct chain_key *link = process_chain(process, i);
		struct chain_key key = { places[link->place], renumber(chains, link->outer) };

		if (chains[i] != NO_ROW)
			chains[i] = dict_add(&into->chains, &key);
	}
	for (enum profile_records kind = 0; kind < PROFILE_RECORD_KINDS; kind++)
		transfer_records(transfer, kind);
}

static void merge(struct profile *into, const struct profile *profile, const struct filter *filter,
		  bool stacks_only)
{
	AUTO_FREE uint32_t *binaries = allocate(profile->binaries.count, sizeof(*binaries));
	struct window window = profile->window;
	struct transfer transfer = {
		.into_profile = into,
		.profile = profile,
		.hide_kernel = filter && filter->viewer,
		.stacks_only = stacks_only,
		.weight = into->window.sampling_config.slowdown
				  ? 1
				  : sampling_config_weight(&window.sampling_config),
		.binaries = binaries,
	};

	if (filter && filter_picks_processes(filter))
		window_forget_counters(&window);
	window.scaled |= transfer.weight > 1;
	window.unattributed = counters_scaled(window.unattributed, transfer.weight);
	window.traces = traces_scaled(window.traces, transfer.weight);
	window_merge(&into->window, &window);

	FOR_EACH(const struct process, process, &profile->processes)
		if (!filter || (filter_takes_process(filter, process) &&
				filter_takes_code(filter, profile, process)))
			transfer_process(&transfer, process);
}

void profile_merge(struct profile *into, const struct profile *profile, const struct filter *filter)
{
	merge(into, profile, filter, false);
}

void profile_merge_stacks(struct profile *into, const struct profile *profile)
{
	merge(into, profile, NULL, true);
}

void profiles_merge(struct profiles *into, const struct profile *profile,
		    const struct filter *filter)
{
	if (!filter || filter_takes_window(filter, &profile->window))
		profile_merge(profiles_like(into, &profile->window), profile, filter);
}
