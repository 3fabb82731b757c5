/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/weighted_edges.h"

#include <math.h>

#include "lib/code/disassembler.h"
#include "lib/code/instruction.h"

/* Counts are capped, since BOLT reads them as signed and adds them. */
#define COUNT_LIMIT 0x1p53

/* The tolerated share of branches that leave from no branch instruction, as interrupts do. */
#define MAX_STRAY_SHARE 0.2

struct decoded_function {
	uint64_t key; /* the function's address */
	struct instructions instructions;
};

struct decoded_branch {
	uint64_t key;
	enum branch_type type;
};

/* Branch types from the code, for records that have none. Each is decoded when first needed. */
struct branch_types {
	const struct subject *subject;
	struct disassembler *disassembler;
	struct dict functions;
	struct dict branches;
};

struct builder {
	struct weighted_edges *weighted;
	const struct subject *subject;
	struct branch_types *types;
	const struct run *run;
};

static void branch_types_clear(struct branch_types *types)
{

	FOR_EACH(struct decoded_function, function, &types->functions)
		instructions_clear(&function->instructions);
	dict_clear(&types->functions);
	dict_clear(&types->branches);
	disassembler_free(types->disassembler);
}

/* The type of the branch at an address, or BRANCH_UNKNOWN if none begins there. */
static enum branch_type branch_type_at(struct branch_types *types, uint64_t address)
{
	struct decoded_branch *branch = dict_get(&types->branches, &address);
	uint64_t offset;

	if (branch)
		return branch->type;

	branch = dict_put(&types->branches, &address);
	if (!types->disassembler || !binary_offset_of(&types->subject->binary, address, &offset) ||
	    !disassemble_type(types->disassembler, offset, &branch->type))
		branch->type = BRANCH_UNKNOWN;
	return branch->type;
}

/* Whether a call precedes the address. It decodes the whole function: x86 cannot be read back. */
static bool follows_a_call(struct branch_types *types, uint64_t address)
{
	struct function function = subject_function_at(types->subject, address);
	struct segment span = { .address = function.address, .size = function.size };
	struct decoded_function *decoded;
	const struct instruction *before;
	uint64_t offset;
	size_t next;

	if (!types->disassembler || !function.size || address == function.address ||
	    !binary_offset_of(&types->subject->binary, function.address, &span.offset))
		return false;

	decoded = dict_put(&types->functions, &function.address);
	if (!decoded->instructions.count)
		decoded->instructions =
			disassemble(types->disassembler, &span, &(struct offsets){ 0 });

	offset = span.offset + (address - function.address);
	next = instructions_from(&decoded->instructions, offset);
	before = next ? &decoded->instructions.items[next - 1] : NULL;
	return before && is_call(before->type) && before->offset + before->size == offset;
}

uint64_t round_count(double count)
{
	return count > 0 ? max(llround(fmin(count, COUNT_LIMIT)), 1) : 0;
}

struct weighted_edges weighted_edges_new(void)
{
	return (struct weighted_edges){ .edges = DICT_OF(struct weighted_count),
					.ranges = DICT_OF(struct weighted_count),
					.falls = DICT_OF(struct weighted_count) };
}

void weighted_edges_clear(struct weighted_edges *weighted)
{
	dict_clear(&weighted->edges);
	dict_clear(&weighted->ranges);
	dict_clear(&weighted->falls);
}

static void name_places(struct subject *subject, const struct runs *runs)
{
	AUTO_DICT struct dict addresses = DICT_OF(struct { uint64_t key; });

	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		for (uint32_t place = 0; place < run->process->places.count; place++)
			if (run->addresses[place])
				dict_add(&addresses, &run->addresses[place]);
	dict_sort(&addresses, address_order);
	resolve_names(&subject->binary, &subject->files,
		      &(struct offsets){ addresses.rows, addresses.count });
}

/* Returns a step's branch type. Older hardware records none, so it is then read from the code. */
static enum branch_type type_of(const struct builder *builder, const struct step *step)
{
	const struct process *process = builder->run->process;
	const uint64_t *addresses = builder->run->addresses;
	enum branch_type type = step->key.traits & TRAIT_TYPE_MASK;

	if (type != BRANCH_UNKNOWN)
		return type;
	if (process_place(process, step->key.from)->context !=
	    process_place(process, step->key.to)->context)
		return BRANCH_INTERRUPT;
	if (addresses[step->key.from])
		return branch_type_at(builder->types, addresses[step->key.from]);
	return follows_a_call(builder->types, addresses[step->key.to]) ? BRANCH_RETURN : type;
}

static enum arrival arrival_by(enum branch_type type)
{
	if (is_return(type))
		return ARRIVAL_RETURN;
	if (type == BRANCH_INDIRECT_CALL || type == BRANCH_INDIRECT_JUMP)
		return ARRIVAL_INDIRECT;
	return is_jump(type) ? ARRIVAL_JUMP : ARRIVAL_OTHER;
}

/* Traps, their returns and aborts are no edges of the program's own control flow. */
static bool is_control_flow(enum branch_type type, const struct step *step)
{
	return !(step->key.traits & TRAIT_ABORTED) &&
	       (type == BRANCH_UNKNOWN || is_jump(type) || is_call(type) || is_return(type));
}

static struct weighted_count *add_count(const struct builder *builder, struct dict *counts,
					const struct weighted_key *key, const struct step *step)
{
	struct weighted_count *row = dict_put(counts, key);

	row->count += run_count(builder->run, step);
	row->seen += step->count;
	return row;
}

static void add_edge(const struct builder *builder, const struct step *step, enum arrival arrival)
{
	const uint64_t *addresses = builder->run->addresses;
	struct weighted_key key = { addresses[step->key.from], addresses[step->key.to], arrival };
	struct weighted_count *edge = add_count(builder, &builder->weighted->edges, &key, step);

	if (step->key.traits & TRAIT_MISPREDICTED)
		edge->mispredicted += builder->run->weight * (double)step->count;
	if (step->key.traits & (TRAIT_MISPREDICTED | TRAIT_PREDICTED))
		builder->weighted->has_mispredictions = true;
}

static bool is_in_one_function(const struct subject *subject, const struct weighted_key *range)
{
	return range->first <= range->second &&
	       subject_function_at(subject, range->first).address ==
		       subject_function_at(subject, range->second).address;
}

static void add_range(const struct builder *builder, const struct step *step, enum arrival arrival)
{
	const uint64_t *addresses = builder->run->addresses;
	struct weighted_key key = { addresses[step->key.to], addresses[step->key.next_from],
				    arrival == ARRIVAL_RETURN ? arrival : ARRIVAL_OTHER };

	if (!key.first)
		return;
	if (is_in_one_function(builder->subject, &key))
		add_count(builder, &builder->weighted->ranges, &key, step);
	else
		builder->weighted->impossible += step->count;
}

static void add_run(struct builder builder)
{
	const uint64_t *addresses = builder.run->addresses;

	FOR_EACH(const struct step, step, &builder.run->process->steps) {
		enum branch_type type;

		if (!addresses[step->key.from] && !addresses[step->key.to])
			continue;
		type = type_of(&builder, step);
		if (is_control_flow(type, step))
			add_edge(&builder, step, arrival_by(type));
		if (step->key.next_from != NO_ROW)
			add_range(&builder, step, arrival_by(type));
	}
}

/* The edges that lead to one address. */
struct arrivals {
	uint64_t key;
	double all, returns;
};

static struct dict count_arrivals(const struct dict *edges)
{
	struct dict all = DICT_OF(struct arrivals);

	FOR_EACH(const struct weighted_count, edge, edges) {
		struct arrivals *arrivals = dict_put(&all, &edge->key.second);

		arrivals->all += edge->count;
		arrivals->returns += edge->key.arrival == ARRIVAL_RETURN ? edge->count : 0;
	}
	return all;
}

/*
 * Adds the ranges that traces ran from a branch's target before they stopped. A stop does not say
 * which branch that was, so it goes by the most frequent kind.
 */
static void add_stops(const struct builder *builder, const struct dict *all_arrivals)
{
	const uint64_t *addresses = builder->run->addresses;

	FOR_EACH(const struct trace_stop, stop, &builder->run->process->trace_stops) {
		struct weighted_key key = { addresses[stop->key.start], addresses[stop->key.at],
					    .stops = true };
		const struct arrivals *arrivals = dict_get(all_arrivals, &key.first);
		struct step step = step_of_stop(stop);

		if (stop->key.at_once || !key.first || !is_in_one_function(builder->subject, &key))
			continue;
		if (arrivals && 2 * arrivals->returns > arrivals->all)
			key.arrival = ARRIVAL_RETURN;
		add_count(builder, &builder->weighted->ranges, &key, &step);
	}
}

int weighted_count_order(const void *left, const void *right)
{
	const struct weighted_key *a = left, *b = right;
	int order = compare_numbers(a->first, b->first) ?: compare_numbers(a->second, b->second);

	return order ?: compare_numbers(a->arrival, b->arrival) ?: compare_numbers(a->stops, b->stops);
}

/* Without a fingerprint of what ran, the branches themselves show whether this is its code. */
static int verify(const struct weighted_edges *weighted, const struct subject *subject,
		  struct branch_types *types)
{
	double all = 0, strays = 0;

	FOR_EACH(const struct weighted_count, edge, &weighted->edges) {
		if (!edge->key.first)
			continue;
		all += edge->count;
		if (branch_type_at(types, edge->key.first) == BRANCH_UNKNOWN)
			strays += edge->count;
	}
	if (strays <= MAX_STRAY_SHARE * all)
		return 0;
	return fail(-ESTALE,
		    "the code of %s differs from what ran: %.0f%% of the recorded branches leave "
		    "from no branch instruction of it; give the build that ran",
		    subject->path, 100 * strays / all);
}

int weighted_edges_build(struct weighted_edges *weighted, struct subject *subject,
			 const struct runs *runs)
{
	__attribute__((cleanup(branch_types_clear))) struct branch_types types = {
		subject, disassembler_new(subject->files.code, false),
		DICT_OF(struct decoded_function), DICT_OF(struct decoded_branch)
	};
	AUTO_DICT struct dict arrivals = { 0 };

	*weighted = weighted_edges_new();
	name_places(subject, runs);
	for (size_t i = 0; i < runs->count; i++)
		add_run((struct builder){ weighted, subject, &types, &runs->items[i] });
	arrivals = count_arrivals(&weighted->edges);
	for (size_t i = 0; i < runs->count; i++)
		add_stops(&(struct builder){ weighted, subject, &types, &runs->items[i] },
			  &arrivals);
	dict_sort(&weighted->edges, weighted_count_order);
	dict_sort(&weighted->ranges, weighted_count_order);
	return runs->unverified ? verify(weighted, subject, &types) : 0;
}

struct dict weighted_edges_functions(const struct weighted_edges *weighted,
				     const struct subject *subject)
{
	struct dict functions = DICT_OF(struct covered_function);

	FOR_EACH(const struct weighted_count, range, &weighted->ranges) {
		struct function function = subject_function_at(subject, range->key.first);
		struct covered_function *row =
			function.size ? dict_put(&functions, &function.address) : NULL;

		if (row)
			row->function = function;
	}
	return functions;
}

/* The counts are rounded first, so that the running sum is exactly 0 between ranges. */
struct dict weighted_edges_levels(const struct weighted_edges *weighted)
{
	struct dict levels = DICT_OF(struct range_level);
	double count = 0;

	FOR_EACH(const struct weighted_count, range, &weighted->ranges) {
		double rounded = (double)round_count(range->count);
		uint64_t after = range->key.second + 1;

		((struct range_level *)dict_put(&levels, &range->key.first))->count += rounded;
		((struct range_level *)dict_put(&levels, &after))->count -= rounded;
	}
	dict_sort(&levels, address_order);
	FOR_EACH(struct range_level, level, &levels)
		level->count = count += level->count;
	return levels;
}
