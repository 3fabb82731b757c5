/* SPDX-License-Identifier: BSD-2-Clause */
/* A fleet's steps, which are nearly all of the server's work. */
#include "lib/fleet/filler.h"
#include "lib/fleet/schema.h"

#define OF_SUBJECT "(from_binary IN wanted OR to_binary IN wanted)"
#define STEP_ARRAYS "from_offsets, to_offsets, end_offsets"

/* What the steps of one route and one group share. */
struct lane {
	uint64_t key; /* the route, mixed with the group */
	const struct target_process *target;
	uint64_t from_binary, to_binary;
	uint64_t from_area, to_area, end_area;
};

struct flat_sum {
	uint64_t key; /* a flat id, mixed with its group */
	uint64_t count;
};

struct step_reader {
	struct filler *filler;
	const struct reading *reading;
	struct dict lanes;
	uint64_t branches; /* that the lanes hold */
	uint64_t leaving;  /* of those, from a subject */
	uint64_t taken;    /* of those, so far */

	struct dict flat_sums;
	struct id_set witnesses; /* uploads, among which each flat id occurs */
};

static bool is_flat(const struct reading *reading)
{
	return reading->focus && !reading->focus->by_caller;
}

static int select_steps(struct step_reader *reader, struct chosen_query query, row_visitor *visit)
{
	const struct reading *reading = reader->reading;

	query.table = "steps";
	if (reading->focus) {
		query.condition =
			query.witnesses ? OF_SUBJECT " AND upload IN witnesses" : OF_SUBJECT;
		query.wanted = &reading->subjects;
	}
	return choice_select(&reading->choice, &query, visit, reader);
}

static void take_lane(struct cursor *row, void *context)
{
	struct step_reader *reader = context;
	const struct id_set *subjects = &reader->reading->subjects;
	uint64_t key = take_u64(row), branches;
	struct lane *lane = dict_put(&reader->lanes, &key);

	lane->target = take_target(reader->filler, row);
	lane->from_binary = take_u64(row);
	lane->to_binary = take_u64(row);
	lane->from_area = take_u64(row);
	lane->to_area = take_u64(row);
	lane->end_area = take_u64(row);
	branches = take_u64(row);
	reader->branches += branches;
	for (size_t i = 0; i < subjects->count; i++)
		reader->leaving += subjects->ids[i] == lane->from_binary ? branches : 0;
}

/* The lanes come apart from the steps, so that the server need not repeat them for each step. */
static int read_lanes(struct step_reader *reader)
{
	const char *group = reader->reading->group;
	AUTO_FREE char *columns = xasprintf("bitXor(route, %s), any(%s), any(from_binary),"
					    " any(to_binary), any(from_area), any(to_area),"
					    " any(end_area), sum(branches)",
					    group, group);
	AUTO_FREE char *rest = xasprintf("GROUP BY bitXor(route, %s)", group);
	struct chosen_query query = { columns, .rest = rest, .sums = true };

	return select_steps(reader, query, take_lane);
}

static void add_number(struct cursor *row, void *sum)
{
	*(uint64_t *)sum += take_u64(row);
}

/* An optimizer reads only a part of each process, which its books cannot be held against. */
static int check_subjects(const struct step_reader *reader)
{
	const struct chosen_query query = {
		"sum(binary_branches)",
		"processes",
		"binary_ids, binary_branches",
		.rest = "WHERE binary_ids IN wanted GROUP BY recipe",
		.wanted = &reader->reading->subjects,
		.sums = true,
	};
	uint64_t booked = 0;
	int r = choice_select(&reader->reading->choice, &query, add_number, &booked);

	return r >= 0 && booked != reader->leaving ? fail_unbalanced() : r;
}

static void take_flat_sum(struct cursor *row, void *context)
{
	struct step_reader *reader = context;
	uint64_t key = take_u64(row);
	struct flat_sum *sum = dict_put(&reader->flat_sums, &key);

	sum->count = take_u64(row);
	reader->taken += sum->count;
	collect_id(row, &reader->witnesses);
}

static int sum_flat(struct step_reader *reader, bool without_repeats)
{
	const char *group = reader->reading->group;
	AUTO_FREE char *columns =
		xasprintf("bitXor(flat_ids, %s), sum(flat_counts), any(upload)", group);
	AUTO_FREE char *rest = xasprintf("GROUP BY bitXor(flat_ids, %s)", group);
	struct chosen_query query = { columns, .arrays = "flat_ids, flat_counts", .rest = rest,
				      .sums = without_repeats };

	reader->taken = 0;
	dict_clear(&reader->flat_sums);
	id_set_clear(&reader->witnesses);
	return select_steps(reader, query, take_flat_sum);
}

/*
 * Summing by one number is several times as quick as by a step's fields, which a few uploads then
 * supply. So is leaving out FINAL: a repeated row can only add, so the total shows if there was
 * one.
 */
static int read_flat_sums(struct step_reader *reader)
{
	int r = sum_flat(reader, false);

	if (r >= 0 && reader->taken != reader->branches)
		r = sum_flat(reader, true);
	reader->taken = 0;
	return r;
}

static void take_callers(struct filler *filler, const struct lane *lane, struct step_key *step)
{
	struct cursor frames;

	step->callers = filler_add_chain(filler, take_frames(filler->row), lane->from_binary);
	frames = take_frames(filler->row);
	if (frames.left == 1 && *frames.next == SAME_CALLERS)
		step->range_callers = step->callers;
	else
		step->range_callers = filler_add_chain(filler, frames, lane->from_binary);
}

static uint64_t flat_count_of(const struct step_reader *reader, const struct lane *lane,
			      const struct flat_step *step)
{
	uint64_t group = lane->target->key, key = flat_step_id(lane->key ^ group, step) ^ group;
	const struct flat_sum *sum = dict_get(&reader->flat_sums, &key);

	return sum ? sum->count : 0;
}

static void take_counts(struct step_reader *reader, const struct lane *lane, struct step *step)
{
	struct cursor *row = reader->filler->row;

	take_callers(reader->filler, lane, &step->key);
	step->count = take_u64(row);
	step->cycles = take_u64(row);
	step->range_cycles = take_u64(row);
}

static void take_step(struct cursor *row, void *context)
{
	struct step_reader *reader = context;
	struct filler *filler = reader->filler;
	uint64_t key = take_u64(row);
	const struct lane *lane = dict_get(&reader->lanes, &key);
	uint32_t from = take_u32(row), to = take_u32(row), end = take_u32(row);
	uint32_t traits = take_u32(row);
	struct step step = { .key = { .next_from = NO_ROW,
				      .callers = NO_ROW,
				      .range_callers = NO_ROW,
				      .traits = traits & ~TRAIT_HAS_RANGE } };

	if (!filler_aim(filler, row, lane ? lane->target : NULL) || !lane)
		return;

	filler_expect(filler, TRAIT_BUCKET(traits) < BUCKET_COUNT &&
				      (traits & TRAIT_TYPE_MASK) < BRANCH_TYPE_COUNT);
	step.key.from =
		filler_add_place(filler, spot_in_area(lane->from_binary, lane->from_area, from));
	step.key.to = filler_add_place(filler, spot_in_area(lane->to_binary, lane->to_area, to));
	if (traits & TRAIT_HAS_RANGE)
		step.key.next_from = filler_add_place(
			filler, spot_in_area(lane->to_binary, lane->end_area, end));
	if (is_flat(reader->reading))
		step.count =
			flat_count_of(reader, lane, &(struct flat_step){ from, to, end, traits });
	else
		take_counts(reader, lane, &step);
	reader->taken += step.count;
	process_add_step(filler->process, &step);
}

/* The order makes the same rows give the same output, ties included. */
static int read_steps(struct step_reader *reader)
{
	const struct reading *reading = reader->reading;
	bool flat = is_flat(reading);
	AUTO_FREE char *key =
		xasprintf("bitXor(route, %s), " STEP_ARRAYS ", bitAnd(traits, toUInt32(%u))%s",
			  reading->group, reading->focus ? OPTIMIZER_TRAITS : UINT32_MAX,
			  flat ? "" : ", callers, range_callers");
	AUTO_FREE char *columns =
		xasprintf("%s%s", key, flat ? "" : ", sum(counts), sum(cycles), sum(range_cycles)");
	AUTO_FREE char *rest = xasprintf("GROUP BY %s ORDER BY %s", key, key);
	struct chosen_query query = {
		.columns = columns,
		.arrays = flat ? STEP_ARRAYS ", traits"
			       : STEP_ARRAYS
				  ", traits, callers, range_callers, counts, cycles, range_cycles",
		.rest = rest,
		.witnesses = flat ? &reader->witnesses : NULL,
		.sums = !flat,
	};

	return select_steps(reader, query, take_step);
}

int read_fleet_steps(struct filler *filler)
{
	struct step_reader reader = { filler, filler->reading, DICT_OF(struct lane),
				      .flat_sums = DICT_OF(struct flat_sum),
				      .witnesses = { "witnesses" } };
	int r = read_lanes(&reader);

	if (r >= 0 && reader.reading->focus)
		r = check_subjects(&reader);
	if (r >= 0 && is_flat(reader.reading))
		r = read_flat_sums(&reader);
	r = r ?: read_steps(&reader);
	if (r >= 0 && reader.taken != reader.branches)
		r = fail_unbalanced();

	dict_clear(&reader.lanes);
	dict_clear(&reader.flat_sums);
	id_set_clear(&reader.witnesses);
	return r;
}
