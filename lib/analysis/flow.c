/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/flow.h"

#include <math.h>

/* A path through a function's cold part is followed for at most this many taken branches. */
#define MAX_DETOUR 32

#define LARGEST_WEIGHT 0x1p62

void flow_clear(struct flow *flow)
{
	instructions_clear(&flow->instructions);
	free(flow->counts);
	free(flow->blocks);
	free(flow->edges);
	free(flow->loops);
	dict_clear(&flow->inferred_jumps);
	*flow = (struct flow){ 0 };
}

static uint32_t instruction_at(const struct flow *flow, const struct site *site)
{
	return sites_share_space(site, &flow->start)
		       ? instructions_find(&flow->instructions, site->offset)
		       : NO_ROW;
}

static uint32_t static_target(const struct flow *flow, const struct instruction *instruction)
{
	struct site target = site_moved(flow->start, instruction->target);

	return instruction->has_target ? instruction_at(flow, &target) : NO_ROW;
}

/* The branch that ended the most of the ranges that began within `reach` bytes of a site. */
static const struct hot_branch *usual_next_branch(const struct code_index *code_index,
						  struct site from, uint64_t reach)
{
	struct site end = site_moved(from, from.offset + reach);
	uint32_t last = code_index_first_block(code_index, &end);
	const struct hot_block *usual = NULL;

	for (uint32_t i = code_index_first_block(code_index, &from); i < last; i++) {
		const struct hot_block *range = dict_row(&code_index->blocks.list, i);

		if (!usual || range->weight > usual->weight)
			usual = range;
	}
	if (!usual)
		return NULL;
	end = coverage_point(&code_index->coverage, usual->end)->site;
	return code_index_departures(code_index, &end).items;
}

/*
 * Finds the instruction that a jump leads to. A jump out of the flow's code, as into the function's
 * cold part, is followed along its most frequent path, over calls, to where it comes back. Gives
 * NO_ROW if it never comes back, or only by a tail call.
 */
static uint32_t follow_jump(const struct flow *flow, const struct code_index *code_index,
			    const struct hot_branch *branch)
{
	for (int hops = 0; branch && hops < MAX_DETOUR; hops++) {
		struct site after = site_moved(branch->key.from, branch->key.from.offset + 1);
		uint32_t target = instruction_at(flow, &branch->key.to);

		if (is_call(branch->type))
			branch = usual_next_branch(code_index, after, MAX_INSTRUCTION_SIZE);
		else if (!is_jump(branch->type))
			break;
		else if (target != NO_ROW)
			return hops && branch_enters_function(code_index, branch) ? NO_ROW : target;
		else
			branch = usual_next_branch(code_index, branch->key.to, 1);
	}
	return NO_ROW;
}

/* Adds what only a point has. The instruction's outcomes are so far those of the code before it. */
static void count_point(struct instruction_counts *counts, const struct coverage *coverage,
			uint32_t number)
{
	const struct point *point = coverage_point(coverage, number);
	const struct stop *stops = coverage->stops.rows;

	counts->runs = (struct runs_tally){ outcomes_total(point->outcomes),
					    outcomes_weight(point->outcomes) };
	for (uint32_t i = coverage_first_stop(coverage, number);
	     i < coverage->stops.count && stops[i].key.at == number; i++) {
		counts->stops = counts->stops ?: &stops[i];
		counts->stop_count++;
		if (stops[i].key.has_range)
			tally_add(&counts->runs,
				  (struct runs_tally){ stops[i].count, stops[i].weight });
	}
	counts->started =
		(struct runs_tally){ counts->runs.count - counts->outcomes.not_taken,
				     counts->runs.weight - counts->outcomes.not_taken_weight };
	counts->point = point;
	counts->outcomes = point->outcomes;
	counts->samples = point->samples;
}

/* Instructions, points and branches are all ordered by site, so one pass matches them up. */
static void count_instructions(struct flow *flow, const struct code_index *code_index)
{
	const struct coverage *coverage = &code_index->coverage;
	const struct point *points = coverage->points.rows;
	uint32_t next = first_at_site(&coverage->points, &flow->start);
	uint32_t next_branch = first_at_site(&code_index->branches, &flow->start);

	flow->counts = allocate(flow->instructions.count, sizeof(*flow->counts));
	for (size_t i = 0; i < flow->instructions.count; i++) {
		struct site site = site_moved(flow->start, flow->instructions.items[i].offset);
		struct instruction_counts *counts = &flow->counts[i];

		while (next < coverage->points.count &&
		       compare_sites(&points[next].site, &site) < 0)
			next++;
		counts->departures = code_index_next_departures(code_index, &site, &next_branch);
		counts->outcomes = coverage_arrivals(coverage, next);
		counts->runs = (struct runs_tally){ counts->outcomes.not_taken,
						    counts->outcomes.not_taken_weight };
		if (next < coverage->points.count && compare_sites(&points[next].site, &site) == 0)
			count_point(counts, coverage, next);
	}
}

static void spread_cycles(struct flow *flow, const struct code_index *code_index)
{
	const struct instructions *instructions = &flow->instructions;
	const struct point *points = code_index->coverage.points.rows;
	struct site end =
		site_moved(flow->start, instructions->items[instructions->count - 1].offset + 1);
	uint32_t last = code_index_first_block(code_index, &end);

	for (uint32_t i = code_index_first_block(code_index, &flow->start); i < last; i++) {
		const struct hot_block *block = dict_row(&code_index->blocks.list, i);
		struct block_details range;
		size_t first, after;

		if (!block->cycles)
			continue;
		range = block_details(code_index->profile, &code_index->blocks, block);
		first = instructions_from(instructions, points[block->start].site.offset);
		after = instructions_from(instructions, points[block->end].site.offset + 1);
		for (size_t at = first; at < after; at++) {
			flow->counts[at].cycles += (double)block->cycles / (double)(after - first);
			flow->counts[at].timed += range_timed(&range.counts);
		}
	}
}

static void mark_targets(const struct flow *flow, const struct code_index *code_index, size_t index,
			 bool *leads)
{
	const struct departures *departures = &flow->counts[index].departures;
	uint32_t target = static_target(flow, &flow->instructions.items[index]);

	if (target != NO_ROW)
		leads[target] = true;
	for (size_t i = 0; i < departures->count; i++) {
		if (!is_jump(departures->items[i].type))
			continue;
		target = follow_jump(flow, code_index, &departures->items[i]);
		if (target != NO_ROW)
			leads[target] = true;
	}
}

static void add_to_block(struct flow_block *block, const struct instruction_counts *counts)
{
	block->runs = tally_max(block->runs, counts->runs);
	block->executed += (double)counts->runs.weight;
	block->samples += counts->samples;
	block->cycles += counts->cycles;
	block->mean_cycles += counts->timed ? counts->cycles / (double)counts->timed : 0;
}

static void find_blocks(struct flow *flow, const struct code_index *code_index)
{
	AUTO_FREE bool *leads = allocate(flow->instructions.count + 1, sizeof(bool));
	struct flow_block *block = NULL;

	for (size_t i = 0; i < flow->instructions.count; i++) {
		leads[i + 1] |= ends_block(&flow->instructions.items[i]);
		if (is_jump(flow->instructions.items[i].type))
			mark_targets(flow, code_index, i, leads);
	}
	FOR_EACH(const struct jump_runs, jump, &flow->inferred_jumps)
		if (jump->to != NO_ROW)
			leads[jump->to] = true;

	for (size_t i = 0; i < flow->instructions.count; i++) {
		if (!block || leads[i]) {
			block = APPEND(flow->blocks, flow->block_count);
			*block = (struct flow_block){ .first = i, .loop = NO_ROW };
		}
		block->last = i;
		flow->counts[i].block = flow->block_count - 1;
		add_to_block(block, &flow->counts[i]);
	}
}

static uint32_t block_of(const struct flow *flow, uint32_t instruction)
{
	return instruction == NO_ROW ? NO_ROW : flow->counts[instruction].block;
}

static struct flow_edge *add_edge(struct flow *flow, uint32_t from, uint32_t target, bool taken,
				  struct runs_tally runs)
{
	struct flow_edge *edge = APPEND(flow->edges, flow->edge_count);
	uint32_t to = block_of(flow, target);

	*edge = (struct flow_edge){ from, to, .reaches = to, .taken = taken, .runs = runs };
	flow->blocks[from].edge_count++;
	return edge;
}

/* Gives the part of `total` that `part` is of `whole`. */
static uint64_t portion(uint64_t total, uint64_t part, uint64_t whole)
{
	return ((unsigned __int128)total * part + whole / 2) / max(whole, 1);
}

static void add_taken_edges(struct flow *flow, const struct code_index *code_index, uint32_t from)
{
	const struct instruction *last = &flow->instructions.items[flow->blocks[from].last];
	const struct instruction_counts *counts = &flow->counts[flow->blocks[from].last];
	const struct departures *departures = &counts->departures;

	for (size_t i = 0; i < departures->count; i++) {
		const struct hot_branch *branch = &departures->items[i];
		struct runs_tally runs = { branch->counts.count, branch->counts.weight };
		struct flow_edge *edge;

		if (!is_jump(branch->type))
			continue;
		if (code_index_has(code_index, HAS_RANGES))
			runs = (struct runs_tally){ portion(counts->outcomes.taken, runs.count,
							    departures->sum.count),
						    portion(counts->outcomes.taken_weight,
							    runs.weight, departures->sum.weight) };
		edge = add_edge(flow, from, instruction_at(flow, &branch->key.to), true, runs);
		edge->reaches = block_of(flow, follow_jump(flow, code_index, branch));
	}
	if (!flow->blocks[from].edge_count && last->has_target)
		add_edge(flow, from, static_target(flow, last), true, (struct runs_tally){ 0 });
}

/* Counts the fall-throughs. No range runs over a call, so those that start after it are added. */
static struct runs_tally count_falls(const struct flow *flow, uint32_t last)
{
	const struct instruction_counts *counts = &flow->counts[last];
	struct runs_tally falls = { counts->outcomes.not_taken, counts->outcomes.not_taken_weight };

	if (is_call(flow->instructions.items[last].type)) {
		falls.count += min(counts->outcomes.taken, counts[1].started.count);
		falls.weight += min(counts->outcomes.taken_weight, counts[1].started.weight);
	}
	tally_add(&falls,
		  (struct runs_tally){ 0, counts->inferred_not_taken, counts->inferred_not_taken });
	return falls;
}

static double unit_of(const struct code_index *code_index)
{
	return (double)max(code_index->profile->weight_unit, 1);
}

/* Gives the weight that inferred runs have beyond what was seen. */
static uint64_t weight_inferred(const struct code_index *code_index, double runs, uint64_t seen)
{
	uint64_t weight = (uint64_t)fmin(ceil(runs * unit_of(code_index)), LARGEST_WEIGHT);

	return weight - min(weight, seen);
}

static void add_evidence(struct function_evidence *evidence, const struct flow *flow,
			 const struct code_index *code_index, uint32_t index)
{
	const struct instruction_counts *counts = &flow->counts[index];
	const struct departures *departures = &counts->departures;
	double unit = unit_of(code_index);

	evidence->instructions[index] = (struct instruction_evidence){
		.runs = (double)counts->runs.weight / unit,
		.falls = (double)counts->outcomes.not_taken_weight / unit,
		.taken = (double)counts->outcomes.taken_weight / unit,
		.departures = (double)departures->sum.weight / unit,
		.outcomes = outcomes_total(counts->outcomes),
		.seen = max(counts->runs.count, departures->sum.count),
		.samples = counts->samples,
	};
	for (size_t i = 0; is_jump(flow->instructions.items[index].type) && i < departures->count;
	     i++)
		*(struct jump_runs *)dict_append(&evidence->jumps) =
			(struct jump_runs){ index,
					    instruction_at(flow, &departures->items[i].key.to),
					    (double)departures->items[i].counts.weight / unit };

	for (const struct stop *stop = counts->stops;
	     stop && stop < counts->stops + counts->stop_count; stop++) {
		const struct site *start =
			&coverage_point(&code_index->coverage, stop->key.start)->site;

		if (!stop->key.has_range && instruction_at(flow, start) != NO_ROW)
			evidence_add_brief_traces(evidence, start->offset,
						  counts->point->site.offset, stop->count);
	}
}

static void infer(struct flow *flow, const struct code_index *code_index)
{
	AUTO_EVIDENCE struct function_evidence evidence =
		function_evidence_new(&flow->instructions, &code_index->totals);
	AUTO_INFERENCE struct inference inference = { 0 };

	for (uint32_t i = 0; i < flow->instructions.count; i++)
		add_evidence(&evidence, flow, code_index, i);
	inference = infer_runs(&evidence);

	for (uint32_t i = 0; i < flow->instructions.count; i++) {
		struct instruction_counts *counts = &flow->counts[i];

		counts->runs.inferred = weight_inferred(code_index, inference.instructions[i].runs,
							counts->runs.weight);
		counts->runs.weight += counts->runs.inferred;
		if (inference.instructions[i].falls > 0)
			counts->inferred_not_taken =
				weight_inferred(code_index, inference.instructions[i].falls,
						count_falls(flow, i).weight);
	}
	flow->inferred_jumps = inference.jumps;
	inference.jumps = (struct dict){ 0 };
}

/* Adds an inferred jump to the edge that leads to the same place, or makes that edge. */
static void add_inferred_jump(struct flow *flow, const struct code_index *code_index, uint32_t from,
			      const struct jump_runs *jump)
{
	struct flow_edge *edge = NULL;
	uint64_t weight;

	for (size_t i = flow->blocks[from].first_edge; i < flow->edge_count && !edge; i++)
		if (flow->edges[i].to == block_of(flow, jump->to) && !flow->edges[i].runs.inferred)
			edge = &flow->edges[i];
	edge = edge ?: add_edge(flow, from, jump->to, true, (struct runs_tally){ 0 });
	weight = weight_inferred(code_index, jump->runs, edge->runs.weight);
	tally_add(&edge->runs, (struct runs_tally){ 0, weight, weight });
	flow->counts[jump->from].inferred_taken += weight;
}

static void find_edges(struct flow *flow, const struct code_index *code_index)
{
	const struct jump_runs *jumps = flow->inferred_jumps.rows;
	uint32_t next = 0;

	for (uint32_t i = 0; i < flow->block_count; i++) {
		uint32_t last = flow->blocks[i].last;

		flow->blocks[i].first_edge = flow->edge_count;
		if (is_jump(flow->instructions.items[last].type))
			add_taken_edges(flow, code_index, i);
		for (; next < flow->inferred_jumps.count && jumps[next].from <= last; next++)
			add_inferred_jump(flow, code_index, i, &jumps[next]);
		if (!flow->instructions.items[last].stops && i + 1 < flow->block_count)
			add_edge(flow, i, last + 1, false, count_falls(flow, last));
	}
}

static struct flow connect(struct flow flow, const struct code_index *code_index)
{
	if (!flow.instructions.count)
		return flow;

	count_instructions(&flow, code_index);
	spread_cycles(&flow, code_index);
	if (flow.disassembled && code_index->profile->window.sampling_config.looks_ahead)
		infer(&flow, code_index);
	find_blocks(&flow, code_index);
	find_edges(&flow, code_index);
	return flow;
}

static struct instruction observe(const struct point *point, const struct point *next,
				  struct departures departures)
{
	enum branch_type type = departures.count ? departures.items->type : BRANCH_UNKNOWN;
	uint64_t offset = point->site.offset;
	bool returns_here = next && next->site.offset - offset <= MAX_INSTRUCTION_SIZE;

	return (struct instruction){
		.offset = offset,
		.type = type,
		.stops = !point->outcomes.not_taken && !(is_call(type) && returns_here),
	};
}

struct flow flow_observed(const struct code_index *code_index, struct site start, uint64_t end)
{
	const struct point *points = code_index->coverage.points.rows;
	struct site stop = site_moved(start, end);
	uint32_t last = first_at_site(&code_index->coverage.points, &stop);
	uint32_t next_branch = first_at_site(&code_index->branches, &start);
	struct flow flow = { .start = start };

	for (uint32_t i = first_at_site(&code_index->coverage.points, &start); i < last; i++)
		*APPEND(flow.instructions.items, flow.instructions.count) = observe(
			&points[i], i + 1 < last ? &points[i + 1] : NULL,
			code_index_next_departures(code_index, &points[i].site, &next_branch));
	return connect(flow, code_index);
}

static struct instructions read_function(const struct code_index *code_index, struct site start,
					 const struct binary *binary, const struct symbol *symbol)
{
	struct disassembler *disassembler = code_reader_disassembler(code_index->reader, binary);
	struct segment span = { .offset = symbol->offset, .size = symbol->size };
	struct site stop = site_moved(start, symbol->offset + symbol->size);
	uint32_t last = first_at_site(&code_index->coverage.points, &stop);
	const struct point *points = code_index->coverage.points.rows;
	AUTO_FREE uint64_t *starts = NULL;
	size_t count = 0;

	if (!disassembler || span.size > MAX_FUNCTION_SIZE ||
	    !binary_address_of(binary, span.offset, &span.address))
		return (struct instructions){ 0 };

	for (uint32_t i = first_at_site(&code_index->coverage.points, &start); i < last; i++)
		*APPEND(starts, count) = points[i].site.offset;
	return disassemble(disassembler, &span, &(struct offsets){ starts, count });
}

struct flow flow_of_function(const struct code_index *code_index, const struct binary *binary,
			     const struct symbol *symbol)
{
	struct site start = { symbol->offset, dict_number(&code_index->profile->binaries, binary),
			      NO_ROW };
	struct flow flow = { .start = start,
			     .disassembled = true,
			     .instructions = read_function(code_index, start, binary, symbol) };

	return flow.instructions.count
		       ? connect(flow, code_index)
		       : flow_observed(code_index, start, symbol->offset + symbol->size);
}
