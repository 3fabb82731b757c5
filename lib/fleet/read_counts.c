/* SPDX-License-Identifier: BSD-2-Clause */
/* A fleet's stacks and registers, and the names of its functions. */
#include "lib/fleet/filler.h"

static void take_stack(struct cursor *row, void *context)
{
	struct filler *filler = context;
	struct stack stack = { 0 };

	if (!filler_aim(filler, row, take_target(filler, row)))
		return;

	stack.key.frames = filler_add_chain(filler, take_frames(row), 0);
	stack.key.flags = take_u32(row);
	stack.samples = take_u64(row);
	stack.branches = take_u64(row);
	stack.mispredicted = take_u64(row);
	stack.predicted = take_u64(row);
	stack.cycles = take_u64(row);
	process_add_stack(filler->process, &stack);
}

static void take_register(struct cursor *row, void *context)
{
	struct filler *filler = context;
	struct register_values values = { 0 };
	struct cursor place;

	if (!filler_aim(filler, row, take_target(filler, row)))
		return;

	place = take_frames(row);
	values.key.place = filler_add_place(filler, take_spot(&place, &(uint64_t){ 0 }));
	values.key.number = take_u32(row);
	values.summary.samples = take_u64(row);
	values.summary.min = take_u64(row);
	values.summary.max = take_u64(row);
	values.summary.ever_set = take_u64(row);
	values.summary.always_set = take_u64(row);
	if (filler_expect(filler, !place.overrun && values.key.number < REGISTER_COUNT))
		process_add_register(filler->process, &values);
}

/* Sums a table by the group and a key. */
static int read_sums(struct filler *filler, struct chosen_query query, const char *key,
		     row_visitor *visit)
{
	const char *group = filler->reading->group;
	AUTO_FREE char *columns = xasprintf("%s, %s, %s", group, key, query.columns);
	AUTO_FREE char *rest = xasprintf("GROUP BY %s, %s ORDER BY %s, %s", group, key, group, key);

	query.columns = columns;
	query.rest = rest;
	query.sums = true;
	return choice_select(&filler->reading->choice, &query, visit, filler);
}

static const struct chosen_query stacks_query = {
	"sum(samples), sum(branches), sum(mispredicted), sum(predicted), sum(cycles)",
	"stacks",
	"frames, flags, samples, branches, mispredicted, predicted, cycles",
};

static const struct chosen_query registers_query = {
	"sum(samples), min(lowest), max(highest), groupBitOr(ever_set), groupBitAnd(always_set)",
	"registers",
};

/* It goes to each profile that holds the binary. */
static void take_symbol(struct cursor *row, void *context)
{
	struct filler *filler = context;
	const struct profiles *profiles = filler->reading->profiles;
	uint64_t id = take_u64(row), offset = take_u64(row), size = take_u64(row);
	AUTO_FREE char *name = take_string(row);

	for (size_t i = 0; i < profiles->count; i++) {
		struct profile *profile = profiles->items[i];
		const struct held_binary *held =
			dict_get(&filler->held, &(struct held_key){ id, profile });

		if (held)
			binary_add_symbol(dict_row(&profile->binaries, held->number), offset, size,
					  name);
	}
}

static int read_symbols(struct filler *filler)
{
	const struct reading *reading = filler->reading;
	AUTO_ID_SET struct id_set held = WANTED_SET;
	struct chosen_query query = {
		"binary_id, file_offset, argMax(size, name), max(name)", "symbols",
		.rest = "GROUP BY binary_id, file_offset ORDER BY binary_id, file_offset",
		.wanted = reading->focus ? &reading->subjects : &held
	};

	FOR_EACH(const struct held_binary, binary, &filler->held)
		*APPEND(held.ids, held.count) = binary->key.id;
	return choice_select_names(&reading->choice, &query, take_symbol, filler);
}

int read_fleet_counts(struct reading *reading)
{
	struct filler filler = { reading, DICT_OF(struct held_binary) };
	int r = read_fleet_steps(&filler);

	if (r >= 0 && reading->wants_stacks)
		r = read_sums(&filler, stacks_query, "frames, flags", take_stack);
	if (r >= 0 && !reading->focus)
		r = read_sums(&filler, registers_query, "place, register", take_register);
	r = r ?: read_symbols(&filler);

	dict_clear(&filler.held);
	return r;
}
