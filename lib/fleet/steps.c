/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes and reads the fleet's table of steps, which causes nearly all of the server's work. */
#include "lib/fleet/builder.h"
#include "lib/fleet/migration.h"
#include "lib/fleet/rows.h"

#define OF_SUBJECT "(from_binary IN wanted OR to_binary IN wanted)"
#define STEP_ARRAYS "from_offsets, to_offsets, end_offsets"

/* A step that was only counted has no weight. It is summed apart from those that have one. */
#define WEIGHT_SUMS(counts) "sum(weight), sumIf(" counts ", weight > 0)"
#define NO_WEIGHT_SUMS "toUInt64(0), toUInt64(0)"

/* The steps between one pair of areas, which share a row. The column `route` is the key's hash. */
struct area_pair {
	struct area_pair_key {
		uint64_t from_binary, to_binary;
		uint64_t from_area, to_area, end_area;
	} key;
	const struct step **steps;
	size_t count;
};

struct flat_count {
	struct flat_step key;
	uint64_t count;
	uint64_t weight;
};

/* What the server has summed for one step. */
struct step_sum {
	uint64_t count;
	uint64_t weight;
	uint64_t weighed; /* the part of the count that the weight is for */
};

/* An area pair as it is read back, summed over one group of processes. */
struct summed_area_pair {
	uint64_t key; /* the column `route`, xor the group */
	const struct target_process *target;
	uint64_t from_binary, to_binary;
	uint64_t from_area, to_area, end_area;
};

struct flat_sum {
	uint64_t key; /* a flat_step_id, xor its group */
	struct step_sum sum;
};

struct step_reader {
	struct profile_builder *builder;
	const struct fleet_reader *fleet;
	bool has_weights; /* the table has their columns */
	struct dict pairs;
	uint64_t branches; /* the branches in all area pairs */
	uint64_t leaving;  /* the branches that leave from a subject binary */
	uint64_t taken;    /* the branches that the current query has given so far */

	struct dict flat_sums;
	struct id_set examples; /* uploads that between them have every flat step */
};

static uint32_t traits_of(const struct step_key *key)
{
	return (key->traits & ~TRAIT_WEIGHED) | (key->next_from == NO_ROW ? 0 : TRAIT_HAS_RANGE);
}

static struct flat_step flatten(const struct file_place *file_places, const struct step_key *key)
{
	return (struct flat_step){ file_places[key->from].offset, file_places[key->to].offset,
				   key->next_from == NO_ROW ? 0
							    : file_places[key->next_from].offset,
				   traits_of(key) & OPTIMIZER_TRAITS };
}

/* Callers and cycles split a flat step into several. Summing them here spares each export that. */
static struct dict put_flat_counts(struct row_writer *writer, uint64_t pair_id,
				   const struct step *const *steps, size_t count)
{
	struct dict sums = DICT_OF(struct flat_count);

	for (size_t i = 0; i < count; i++) {
		struct flat_step flat = flatten(writer->file_places, &steps[i]->key);
		struct flat_count *sum = dict_put(&sums, &flat);

		sum->count += steps[i]->count;
		sum->weight += step_weight(steps[i]);
	}
	FOR_EACH(const struct flat_count, sum, &sums) {
		block_add_number(writer->block, 0, flat_step_id(pair_id, &sum->key));
		block_add_number(writer->block, 1, sum->count);
	}
	block_end_arrays(writer->block, 2);
	return sums;
}

/* A window has one source, so its steps have weights either all or none. */
static void put_weights(struct block *block, const struct step *const *steps, size_t count,
			const struct dict *flat)
{
	if (steps[0]->key.traits & TRAIT_WEIGHED) {
		for (size_t i = 0; i < count; i++)
			block_add_number(block, 0, step_weight(steps[i]));
		FOR_EACH(const struct flat_count, sum, flat)
			block_add_number(block, 1, sum->weight);
	}
	block_end_arrays(block, 2);
}

/* Adds a step to the arrays of the current row, and gives the number of those arrays. */
static size_t add_step(struct row_writer *writer, const struct step *step)
{
	const struct step_key *key = &step->key;
	const struct file_place *file_places = writer->file_places;
	struct block *block = writer->block;
	struct flat_step flat = flatten(file_places, key);
	size_t ahead = 0;

	block_add_number(block, ahead++, flat.from);
	block_add_number(block, ahead++, flat.to);
	block_add_number(block, ahead++, flat.end);
	block_add_number(block, ahead++, traits_of(key));
	add_frames(writer, ahead++, key->callers, file_places[key->from].binary);
	if (key->range_callers == key->callers && key->callers != NO_ROW)
		block_add_bytes(block, ahead++, &(uint8_t){ SAME_CALLERS }, 1);
	else
		add_frames(writer, ahead++, key->range_callers, file_places[key->from].binary);
	block_add_number(block, ahead++, step->count);
	block_add_number(block, ahead++, step_cycles(step));
	block_add_number(block, ahead++, step->range_cycles);
	return ahead;
}

static void put_area_pair(struct row_writer *writer, const struct area_pair *pair)
{
	struct block *block = writer->block;
	struct digest id = { 0 };

	digest_bytes(&id, &pair->key, sizeof(pair->key));
	for (size_t first = 0; first < pair->count; first += ITEMS_A_ROW) {
		size_t end = min(first + ITEMS_A_ROW, pair->count), arrays = 0;
		AUTO_DICT struct dict flat = { 0 };
		uint64_t branches = 0;

		for (size_t i = first; i < end; i++)
			branches += pair->steps[i]->count;
		put_process_head(block, writer->head);
		block_number(block, pair->key.from_binary);
		block_number(block, pair->key.to_binary);
		block_number(block, pair->key.from_area);
		block_number(block, pair->key.to_area);
		block_number(block, pair->key.end_area);
		block_number(block, id.low);
		block_number(block, first / ITEMS_A_ROW);
		block_number(block, branches);
		flat = put_flat_counts(writer, id.low, pair->steps + first, end - first);
		for (size_t i = first; i < end; i++)
			arrays = add_step(writer, pair->steps[i]);
		block_end_arrays(block, arrays);
		put_weights(block, pair->steps + first, end - first, &flat);
	}
}

/* A range lies within one mapping, so it ends in the binary that it begins in. */
static struct area_pair_key area_pair_of(const struct file_place *file_places,
					 const struct step_key *step)
{
	const struct file_place *from = &file_places[step->from], *to = &file_places[step->to];
	const struct file_place *end =
		step->next_from == NO_ROW ? to : &file_places[step->next_from];

	return (struct area_pair_key){ from->binary, to->binary, place_area(from), place_area(to),
				       place_area(end) };
}

void fleet_put_steps(struct row_writer *writer)
{
	AUTO_DICT struct dict pairs = DICT_OF(struct area_pair);
	struct area_pair *pair = NULL;

	FOR_EACH(const struct step, step, &writer->process->steps) {
		struct area_pair_key key = area_pair_of(writer->file_places, &step->key);

		if (!pair || memcmp(&pair->key, &key, sizeof(key)) != 0)
			pair = dict_put(&pairs, &key);
		*APPEND(pair->steps, pair->count) = step;
	}
	FOR_EACH(struct area_pair, each, &pairs) {
		put_area_pair(writer, each);
		free(each->steps);
	}
}

/* An optimizer needs no callers. */
static bool is_flat(const struct fleet_reader *fleet)
{
	return fleet->focus;
}

static int select_steps(struct step_reader *reader, struct window_query query, row_visitor *visit)
{
	const struct fleet_reader *fleet = reader->fleet;

	query.table = "steps";
	if (fleet->focus) {
		query.condition =
			query.examples ? OF_SUBJECT " AND upload IN examples" : OF_SUBJECT;
		query.wanted = &fleet->subjects;
	}
	return window_set_select(&fleet->chosen, &query, visit, reader);
}

static void take_area_pair(struct cursor *row, void *context)
{
	struct step_reader *reader = context;
	const struct id_set *subjects = &reader->fleet->subjects;
	uint64_t key = take_u64(row), branches;
	struct summed_area_pair *pair = dict_put(&reader->pairs, &key);

	pair->target = take_target(reader->builder, row);
	pair->from_binary = take_u64(row);
	pair->to_binary = take_u64(row);
	pair->from_area = take_u64(row);
	pair->to_area = take_u64(row);
	pair->end_area = take_u64(row);
	branches = take_u64(row);
	reader->branches += branches;
	for (size_t i = 0; i < subjects->count; i++)
		reader->leaving += subjects->ids[i] == pair->from_binary ? branches : 0;
}

/* Reads the area pairs by a query of their own, so the server need not repeat them in each step. */
static int read_area_pairs(struct step_reader *reader)
{
	const char *group = reader->fleet->group;
	AUTO_FREE char *columns = xasprintf("bitXor(route, %s), any(%s), any(from_binary),"
					    " any(to_binary), any(from_area), any(to_area),"
					    " any(end_area), sum(branches)",
					    group, group);
	AUTO_FREE char *rest = xasprintf("GROUP BY bitXor(route, %s)", group);
	struct window_query query = { columns, .rest = rest, .sums = true };

	return select_steps(reader, query, take_area_pair);
}

static void add_number(struct cursor *row, void *sum)
{
	*(uint64_t *)sum += take_u64(row);
}

/* An optimizer reads only part of each process, so check against the totals for its binaries. */
static int check_subjects(const struct step_reader *reader)
{
	const struct window_query query = {
		.columns = "sum(binary_branches)",
		.table = "processes",
		.arrays = "binary_ids, binary_branches",
		.rest = "WHERE binary_ids IN wanted GROUP BY recipe",
		.wanted = &reader->fleet->subjects,
		.sums = true,
	};
	uint64_t counted = 0;
	int r = window_set_select(&reader->fleet->chosen, &query, add_number, &counted);

	if (r < 0)
		return r;
	return counted == reader->leaving ? 0 : fail_unbalanced();
}

static struct step_sum take_sum(struct cursor *row)
{
	struct step_sum sum = { .count = take_u64(row) };

	sum.weight = take_u64(row);
	sum.weighed = take_u64(row);
	row->overrun |= sum.weighed > sum.count;
	return sum;
}

static void take_flat_sum(struct cursor *row, void *context)
{
	struct step_reader *reader = context;
	uint64_t key = take_u64(row);
	struct flat_sum *flat = dict_put(&reader->flat_sums, &key);

	flat->sum = take_sum(row);
	reader->taken += flat->sum.count;
	collect_id(row, &reader->examples);
}

static int sum_flat(struct step_reader *reader, bool without_repeats)
{
	const char *group = reader->fleet->group;
	AUTO_FREE char *columns =
		xasprintf("bitXor(flat_ids, %s), sum(flat_count), %s, any(upload)", group,
			  reader->has_weights ? WEIGHT_SUMS("flat_count") : NO_WEIGHT_SUMS);
	AUTO_FREE char *rest = xasprintf("GROUP BY bitXor(flat_ids, %s)", group);
	AUTO_FREE char *arrays = xasprintf(
		"flat_ids, flat_counts AS flat_count%s",
		reader->has_weights ? ", " PADDED("flat_weights", "flat_counts") " AS weight" : "");
	struct window_query query = { columns, .arrays = arrays, .rest = rest,
				      .sums = without_repeats };

	reader->taken = 0;
	dict_clear(&reader->flat_sums);
	id_set_clear(&reader->examples);
	return select_steps(reader, query, take_flat_sum);
}

/*
 * Sums the flat steps by their ids, which is several times as fast as grouping by all their fields.
 * read_steps then gets the fields from one example upload for each id. Leaving out FINAL, which
 * removes duplicate rows, is as large a gain. A duplicate can only raise the total, so the query is
 * repeated with FINAL if the total is off.
 */
static int read_flat_sums(struct step_reader *reader)
{
	int r = sum_flat(reader, false);

	if (r < 0 || reader->taken == reader->branches)
		return r;
	return sum_flat(reader, true);
}

static void take_callers(struct profile_builder *builder, const struct summed_area_pair *pair,
			 struct step_key *step)
{
	struct cursor frames;

	step->callers = builder_add_chain(builder, take_frames(builder->row), pair->from_binary);
	frames = take_frames(builder->row);
	if (frames.left == 1 && *frames.next == SAME_CALLERS)
		step->range_callers = step->callers;
	else
		step->range_callers = builder_add_chain(builder, frames, pair->from_binary);
}

static struct step_sum flat_sum_of(const struct step_reader *reader,
				   const struct summed_area_pair *pair,
				   const struct flat_step *step)
{
	uint64_t group = pair->target->key, key = flat_step_id(pair->key ^ group, step) ^ group;
	const struct flat_sum *flat = dict_get(&reader->flat_sums, &key);

	return flat ? flat->sum : (struct step_sum){ 0 };
}

static struct step_sum take_counts(struct step_reader *reader, const struct summed_area_pair *pair,
				   struct step *step)
{
	struct cursor *row = reader->builder->row;

	take_callers(reader->builder, pair, &step->key);
	step->cost = take_u64(row);
	step->range_cycles = take_u64(row);
	return take_sum(row);
}

static void add_sum(struct process *process, struct step step, struct step_sum sum)
{
	struct step weighed = { step.key, sum.weighed, sum.weight };

	step.count = sum.count - sum.weighed;
	weighed.key.traits |= TRAIT_WEIGHED;
	if (step.count)
		process_add_step(process, &step);
	if (weighed.count)
		process_add_step(process, &weighed);
}

static void take_step(struct cursor *row, void *context)
{
	struct step_reader *reader = context;
	struct profile_builder *builder = reader->builder;
	uint64_t key = take_u64(row);
	const struct summed_area_pair *pair = dict_get(&reader->pairs, &key);
	uint32_t from = take_u32(row), to = take_u32(row), end = take_u32(row);
	uint32_t traits = take_u32(row);
	struct step step = { .key = { .next_from = NO_ROW,
				      .callers = NO_ROW,
				      .range_callers = NO_ROW,
				      .traits = traits & ~(TRAIT_HAS_RANGE | TRAIT_WEIGHED) } };
	struct step_sum sum;

	if (!builder_start_row(builder, row, pair ? pair->target : NULL) || !pair)
		return;

	builder_expect(builder, TRAIT_BUCKET(traits) < BUCKET_COUNT &&
					(traits & TRAIT_TYPE_MASK) < BRANCH_TYPE_COUNT);
	step.key.from =
		builder_add_place(builder, place_in_area(pair->from_binary, pair->from_area, from));
	step.key.to = builder_add_place(builder, place_in_area(pair->to_binary, pair->to_area, to));
	if (traits & TRAIT_HAS_RANGE)
		step.key.next_from = builder_add_place(
			builder, place_in_area(pair->to_binary, pair->end_area, end));
	if (is_flat(reader->fleet))
		sum = flat_sum_of(reader, pair, &(struct flat_step){ from, to, end, traits });
	else
		sum = take_counts(reader, pair, &step);
	reader->taken += sum.count;
	add_sum(builder->process, step, sum);
}

/* Reads the steps. ORDER BY makes the same rows always give the same output, even with ties. */
static int read_steps(struct step_reader *reader)
{
	const struct fleet_reader *fleet = reader->fleet;
	bool flat = is_flat(fleet);
	AUTO_FREE char *key =
		xasprintf("bitXor(route, %s), " STEP_ARRAYS ", bitAnd(traits, toUInt32(%u))%s",
			  fleet->group, fleet->focus ? OPTIMIZER_TRAITS : UINT32_MAX,
			  flat ? "" : ", callers, range_callers");
	AUTO_FREE char *columns =
		xasprintf("%s, sum(cycles), sum(range_cycles), sum(step_count), %s", key,
			  reader->has_weights ? WEIGHT_SUMS("step_count") : NO_WEIGHT_SUMS);
	AUTO_FREE char *arrays = xasprintf(
		STEP_ARRAYS
		", traits, callers, range_callers, cycles, range_cycles, counts AS step_count%s",
		reader->has_weights ? ", " PADDED("weights", "counts") " AS weight" : "");
	AUTO_FREE char *rest = xasprintf("GROUP BY %s ORDER BY %s", key, key);
	struct window_query query = {
		.columns = flat ? key : columns,
		.arrays = flat ? STEP_ARRAYS ", traits" : arrays,
		.rest = rest,
		.examples = flat ? &reader->examples : NULL,
		.sums = !flat,
	};

	reader->taken = 0;
	return select_steps(reader, query, take_step);
}

static void step_reader_clear(struct step_reader *reader)
{
	dict_clear(&reader->pairs);
	dict_clear(&reader->flat_sums);
	id_set_clear(&reader->examples);
}

int fleet_read_steps(struct profile_builder *builder)
{
	__attribute__((cleanup(step_reader_clear))) struct step_reader reader = {
		.builder = builder,
		.fleet = builder->reader,
		.pairs = DICT_OF(struct summed_area_pair),
		.flat_sums = DICT_OF(struct flat_sum),
		.examples = { .name = "examples" },
	};
	int r = fleet_has_column(reader.fleet->chosen.server, TABLE_STEPS, "flat_weights");

	if (r < 0)
		return r;
	reader.has_weights = r;
	r = read_area_pairs(&reader);
	if (r < 0)
		return r;
	r = reader.fleet->focus ? check_subjects(&reader) : 0;
	if (r < 0)
		return r;
	r = is_flat(reader.fleet) ? read_flat_sums(&reader) : 0;
	if (r < 0)
		return r;
	r = read_steps(&reader);
	if (r < 0)
		return r;
	return reader.taken == reader.branches ? 0 : fail_unbalanced();
}
