/* SPDX-License-Identifier: BSD-2-Clause */
/* A fleet's steps, stacks and registers, and the names of their functions. */
#include "lib/fleet/reading.h"
#include "lib/fleet/schema.h"
#include "lib/fleet/spot.h"

/* Cycles and counters would split each step into many, and no optimizer's format has them. */
#define OPTIMIZER_TRAITS                                                                           \
	(TRAIT_HAS_RANGE | TRAIT_TYPE_MASK | TRAIT_MISPREDICTED | TRAIT_PREDICTED | TRAIT_ABORTED)

#define OF_SUBJECT "(from_binary IN wanted OR to_binary IN wanted)"
#define STEP_ARRAYS "from_offsets, to_offsets, end_offsets"

/* What the steps of one route and one group share. */
struct lane {
	uint64_t key;
	const struct target_process *target;
	uint64_t from_binary, to_binary;
	uint64_t from_area, to_area, end_area;
};

/* The number that a binary has in one profile. */
struct held_binary {
	struct held_key {
		uint64_t id;
		struct profile *profile;
	} key;
	uint32_t number;
};

struct filler {
	const struct reading *reading;
	struct dict lanes;
	struct dict held;
	struct cursor *row; /* being read, into the next two */
	struct profile *profile;
	struct process *process;
};

/* Where it is false, the answer makes no sense, and its reader is told so. */
static bool expect(struct filler *filler, bool holds)
{
	filler->row->overrun |= !holds;
	return !filler->row->overrun;
}

static const struct target_process *take_target(struct filler *filler, struct cursor *row)
{
	uint64_t group = take_u64(row);

	return dict_get(&filler->reading->targets, &group);
}

static bool aim(struct filler *filler, struct cursor *row, const struct target_process *target)
{
	filler->row = row;
	if (!target)
		return expect(filler, false);

	filler->profile = target->profile;
	filler->process = dict_row(&target->profile->processes, target->number);
	return true;
}

static uint32_t hold_binary(struct filler *filler, uint64_t id)
{
	struct held_key key = { id, filler->profile };
	struct held_binary *held = dict_get(&filler->held, &key);
	struct dict *binaries = &filler->profile->binaries;
	const struct known_binary *known;

	if (held)
		return held->number;

	known = dict_get(&filler->reading->choice.binaries, &id);
	if (!expect(filler, known) || !known)
		return NO_ROW;

	held = dict_put(&filler->held, &key);
	held->number = binaries_add(binaries, &known->binary);
	for (size_t i = 0; i < known->binary.segment_count; i++)
		binary_add_segment(dict_row(binaries, held->number), &known->binary.segments[i]);
	return held->number;
}

/* A sum has no load address, so a file lies where its program headers put it. */
static struct mapping_key mapping_of(const struct profile *profile, uint32_t number,
				     uint64_t offset)
{
	const struct binary *binary = dict_row(&profile->binaries, number);

	for (size_t i = 0; i < binary->segment_count; i++) {
		const struct segment *segment = &binary->segments[i];

		if (offset - segment->offset < segment->size)
			return (struct mapping_key){ segment->address,
						     segment->address + segment->size,
						     segment->offset, number };
	}
	return (struct mapping_key){ 0, UINT64_MAX, 0, number };
}

static uint32_t add_place(struct filler *filler, struct spot spot)
{
	uint32_t binary = spot.binary ? hold_binary(filler, spot.binary) : NO_ROW;
	struct place_key place = { spot.offset, NO_ROW, spot.kind & KIND_CONTEXT_MASK,
				   spot.kind >> KIND_FLAGS_SHIFT };

	expect(filler, place.context < CONTEXT_COUNT);
	if (binary != NO_ROW) {
		struct mapping_key mapping = mapping_of(filler->profile, binary, spot.offset);

		place.address = spot.offset - mapping.offset + mapping.start;
		place.mapping = dict_add(&filler->process->mappings, &mapping);
	}
	return dict_add(&filler->process->places, &place);
}

static uint32_t add_chain(struct filler *filler, struct cursor frames, uint64_t binary)
{
	AUTO_FREE uint32_t *places = allocate(frames.left, sizeof(*places));
	struct chain_key link = { .outer = NO_ROW };
	size_t count = 0;

	while (frames.left)
		places[count++] = add_place(filler, take_spot(&frames, &binary));
	expect(filler, !frames.overrun);

	while (count) {
		link.place = places[--count];
		link.outer = dict_add(&filler->process->chains, &link);
	}
	return link.outer;
}

static struct cursor take_frames(struct cursor *row)
{
	return take_cursor(row, take_number(row));
}

static void take_lane(struct cursor *row, void *context)
{
	struct filler *filler = context;
	uint64_t key = take_u64(row);
	struct lane *lane = dict_put(&filler->lanes, &key);

	lane->target = take_target(filler, row);
	lane->from_binary = take_u64(row);
	lane->to_binary = take_u64(row);
	lane->from_area = take_u64(row);
	lane->to_area = take_u64(row);
	lane->end_area = take_u64(row);
}

static void take_callers(struct filler *filler, const struct lane *lane, struct step_key *step)
{
	struct cursor frames;

	step->callers = add_chain(filler, take_frames(filler->row), lane->from_binary);
	frames = take_frames(filler->row);
	if (frames.left == 1 && *frames.next == SAME_CALLERS)
		step->range_callers = step->callers;
	else
		step->range_callers = add_chain(filler, frames, lane->from_binary);
}

static bool wants_callers(const struct reading *reading)
{
	return !reading->focus || reading->focus->by_caller;
}

static void take_step(struct cursor *row, void *context)
{
	struct filler *filler = context;
	uint64_t key = take_u64(row);
	const struct lane *lane = dict_get(&filler->lanes, &key);
	uint32_t from = take_u32(row), to = take_u32(row), end = take_u32(row);
	uint32_t traits = take_u32(row);
	struct step step = { .key = { .next_from = NO_ROW,
				      .callers = NO_ROW,
				      .range_callers = NO_ROW,
				      .traits = traits & ~TRAIT_HAS_RANGE } };

	if (!aim(filler, row, lane ? lane->target : NULL) || !lane)
		return;

	expect(filler, TRAIT_BUCKET(traits) < BUCKET_COUNT &&
			       (traits & TRAIT_TYPE_MASK) < BRANCH_TYPE_COUNT);
	step.key.from = add_place(filler, spot_in_area(lane->from_binary, lane->from_area, from));
	step.key.to = add_place(filler, spot_in_area(lane->to_binary, lane->to_area, to));
	if (traits & TRAIT_HAS_RANGE)
		step.key.next_from =
			add_place(filler, spot_in_area(lane->to_binary, lane->end_area, end));
	if (wants_callers(filler->reading))
		take_callers(filler, lane, &step.key);
	step.count = take_u64(row);
	if (!filler->reading->focus) {
		step.cycles = take_u64(row);
		step.range_cycles = take_u64(row);
	}
	process_add_step(filler->process, &step);
}

static int select_steps(struct filler *filler, struct chosen_query query, row_visitor *visit)
{
	const struct reading *reading = filler->reading;

	query.table = "steps";
	if (reading->focus) {
		query.condition = OF_SUBJECT;
		query.wanted = &reading->subjects;
	}
	return choice_select(&reading->choice, &query, visit, filler);
}

/* The lanes come apart from the steps, so that the server need not repeat them for each step. */
static int read_lanes(struct filler *filler)
{
	const char *group = filler->reading->group;
	AUTO_FREE char *columns = format_text("bitXor(route, %s), any(%s), any(from_binary),"
					      " any(to_binary), any(from_area), any(to_area),"
					      " any(end_area)",
					      group, group);
	AUTO_FREE char *rest = format_text("GROUP BY bitXor(route, %s)", group);

	return select_steps(filler, (struct chosen_query){ columns, .rest = rest }, take_lane);
}

/* The order makes the same rows give the same output, ties included. */
static int read_steps(struct filler *filler)
{
	const struct reading *reading = filler->reading;
	const char *callers = wants_callers(reading) ? ", callers, range_callers" : "";
	AUTO_FREE char *key = format_text(
		"bitXor(route, %s), " STEP_ARRAYS ", bitAnd(traits, toUInt32(%u))%s",
		reading->group, reading->focus ? OPTIMIZER_TRAITS : UINT32_MAX, callers);
	AUTO_FREE char *columns = format_text(
		"%s, sum(counts)%s", key, reading->focus ? "" : ", sum(cycles), sum(range_cycles)");
	AUTO_FREE char *arrays = format_text(STEP_ARRAYS ", traits%s, counts%s", callers,
					     reading->focus ? "" : ", cycles, range_cycles");
	AUTO_FREE char *rest = format_text("GROUP BY %s ORDER BY %s", key, key);
	struct chosen_query query = { columns, .arrays = arrays, .rest = rest, .sums = true };

	return select_steps(filler, query, take_step);
}

static void take_stack(struct cursor *row, void *context)
{
	struct filler *filler = context;
	struct stack stack = { 0 };

	if (!aim(filler, row, take_target(filler, row)))
		return;

	stack.key.frames = add_chain(filler, take_frames(row), 0);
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

	if (!aim(filler, row, take_target(filler, row)))
		return;

	place = take_frames(row);
	values.key.place = add_place(filler, take_spot(&place, &(uint64_t){ 0 }));
	values.key.number = take_u32(row);
	values.summary.samples = take_u64(row);
	values.summary.min = take_u64(row);
	values.summary.max = take_u64(row);
	values.summary.ever_set = take_u64(row);
	values.summary.always_set = take_u64(row);
	if (expect(filler, !place.overrun && values.key.number < REGISTER_COUNT))
		process_add_register(filler->process, &values);
}

/* Sums a table by the group and a key. */
static int read_sums(struct filler *filler, struct chosen_query query, const char *key,
		     row_visitor *visit)
{
	const char *group = filler->reading->group;
	AUTO_FREE char *columns = format_text("%s, %s, %s", group, key, query.columns);
	AUTO_FREE char *rest =
		format_text("GROUP BY %s, %s ORDER BY %s, %s", group, key, group, key);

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
	struct filler filler = { reading, DICT_OF(struct lane), DICT_OF(struct held_binary) };
	int r = read_lanes(&filler) ?: read_steps(&filler);

	if (r >= 0 && reading->wants_stacks)
		r = read_sums(&filler, stacks_query, "frames, flags", take_stack);
	if (r >= 0 && !reading->focus)
		r = read_sums(&filler, registers_query, "place, register", take_register);
	r = r ?: read_symbols(&filler);

	dict_clear(&filler.lanes);
	dict_clear(&filler.held);
	return r;
}
