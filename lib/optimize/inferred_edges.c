/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/optimize/inferred_edges.h"

#include <math.h>

#include "lib/analysis/flow.h"

/* Inferred calls are followed into their callees this many levels deep. */
#define CALL_LEVELS 3

/* A number for each of some addresses. */
struct amount {
	uint64_t key;
	double value;
};

/* Traces that began at `start`, and stopped at `end` before they took a branch. */
struct brief_traces {
	struct brief_key {
		uint64_t start, end;
	} key;
	uint64_t count;
};

struct inferrer {
	struct weighted_edges *weighted;
	struct subject *subject;
	struct disassembler *disassembler;
	struct counters totals;
	struct dict samples;        /* amounts, by address */
	struct dict brief_traces;   /* by address */
	struct dict entries;        /* amounts: the edges to each address from another function */
	struct dict needed_entries; /* amounts: those that a function's own counts call for */
	struct dict functions;      /* the addresses of those to infer in this round */
	struct weighted_edges added;
};

/* One function, whose instructions go by their offsets in the file. */
struct body {
	struct function function;
	uint64_t offset;
	struct instructions code;
	struct function_evidence evidence;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is being declared */
#define FOR_EACH_IN_BODY(type, row, dict, body)                                                    \
	for (type *row = first_from(dict, (body)->function.address);                               \
	     row && row < (type *)(dict)->rows + (dict)->count &&                                  \
	     *(const uint64_t *)row - (body)->function.address < (body)->function.size;            \
	     row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* In rows that begin with an address and are sorted by it, the first at or after this one. */
static const void *first_from(const struct dict *rows, uint64_t address)
{
	return rows->count ? dict_row(rows, lower_bound(rows->rows, rows->count, rows->row_size,
							&address, address_order))
			   : NULL;
}

static uint64_t offset_in(const struct body *body, uint64_t address)
{
	return address - body->function.address + body->offset;
}

static uint32_t index_in(const struct body *body, uint64_t address)
{
	return instructions_find(&body->code, offset_in(body, address));
}

static uint64_t address_in(const struct body *body, uint64_t offset)
{
	return offset - body->offset + body->function.address;
}

static void add_amount(struct dict *amounts, uint64_t address, double value)
{
	((struct amount *)dict_put(amounts, &address))->value += value;
}

static double amount_at(const struct dict *amounts, uint64_t address)
{
	const struct amount *amount = dict_get(amounts, &address);

	return amount ? amount->value : 0;
}

static void gather_run(struct inferrer *inferrer, const struct run *run)
{
	counters_add(&inferrer->totals, &run->process->counters);
	FOR_EACH(const struct stack, stack, &run->process->stacks) {
		const struct chain_key *leaf = process_chain(run->process, stack->key.frames);

		if (leaf && run->addresses[leaf->place])
			add_amount(&inferrer->samples, run->addresses[leaf->place],
				   (double)stack->samples);
	}
	FOR_EACH(const struct trace_stop, stop, &run->process->trace_stops) {
		struct brief_key key = { run->addresses[stop->key.start],
					 run->addresses[stop->key.at] };

		if (stop->key.at_once && key.start && key.end)
			((struct brief_traces *)dict_put(&inferrer->brief_traces, &key))->count +=
				stop->count;
	}
}

static void add_range_evidence(struct body *body, const struct weighted_count *range)
{
	uint32_t first = index_in(body, range->key.first), last = index_in(body, range->key.second);

	for (uint32_t i = first; last != NO_ROW && i <= last; i++) {
		struct instruction_evidence *known = &body->evidence.instructions[i];

		known->runs += range->count;
		known->seen += range->seen;
		if (i == last && range->key.stops)
			break;
		*(i < last ? &known->falls : &known->taken) += range->count;
		known->outcomes += range->seen;
	}
}

static void add_edge_evidence(struct body *body, const struct weighted_count *edge)
{
	uint32_t from = index_in(body, edge->key.first);
	struct instruction_evidence *known;

	if (from == NO_ROW)
		return;
	known = &body->evidence.instructions[from];
	known->departures += edge->count;
	known->taken += edge->inferred;
	known->seen = max(known->seen, edge->seen);
	if (is_jump(body->code.items[from].type))
		*(struct jump_runs *)dict_append(&body->evidence.jumps) =
			(struct jump_runs){ from, index_in(body, edge->key.second), edge->count };
}

/* What earlier rounds inferred counts as evidence, so that it is not added twice. */
static void add_evidence(const struct inferrer *inferrer, struct body *body)
{
	const struct weighted_edges *weighted = inferrer->weighted;
	struct instruction_evidence *known = body->evidence.instructions;

	FOR_EACH_IN_BODY(const struct weighted_count, range, &weighted->ranges, body)
		add_range_evidence(body, range);
	FOR_EACH_IN_BODY(const struct weighted_count, edge, &weighted->edges, body)
		add_edge_evidence(body, edge);
	FOR_EACH_IN_BODY(const struct weighted_count, fall, &weighted->falls, body)
		known[instructions_from(&body->code, offset_in(body, fall->key.first))].falls +=
			fall->count;
	FOR_EACH_IN_BODY(const struct amount, samples, &inferrer->samples, body)
		known[instructions_from(&body->code, offset_in(body, samples->key) + 1) - 1]
			.samples += (uint64_t)fmin(samples->value, UINT32_MAX);
	FOR_EACH_IN_BODY(const struct brief_traces, traces, &inferrer->brief_traces, body)
		evidence_add_brief_traces(&body->evidence, offset_in(body, traces->key.start),
					  offset_in(body, traces->key.end), traces->count);
	body->evidence.entries = amount_at(&inferrer->entries, body->function.address);
}

static void add_inferred(struct dict *counts, struct weighted_key key, double count)
{
	struct weighted_count *row;

	if (!(count > 0))
		return;
	row = dict_put(counts, &key);
	row->count += count;
	row->inferred += count;
}

static double added_runs(const struct body *body, const struct inference *inference, size_t index)
{
	return fmax(inference->instructions[index].runs - body->evidence.instructions[index].runs,
		    0);
}

/* Adds a range for each stretch of instructions that gained the same runs, and takes no branch. */
static void add_ranges(struct inferrer *inferrer, const struct body *body,
		       const struct inference *inference)
{
	const struct instruction *code = body->code.items;

	for (size_t first = 0, last; first < body->code.count; first = last + 1) {
		double runs = added_runs(body, inference, first);

		for (last = first; last + 1 < body->code.count && !ends_block(&code[last]) &&
				   !is_call(code[last].type) &&
				   !inference->instructions[last].ends_block &&
				   added_runs(body, inference, last + 1) == runs;)
			last++;
		add_inferred(&inferrer->added.ranges,
			     (struct weighted_key){ address_in(body, code[first].offset),
						    address_in(body, code[last].offset),
						    ARRIVAL_OTHER, .stops = true },
			     runs);
	}
}

/* Adds the falls into the next block and the direct calls that an instruction gained. */
static void add_exits(struct inferrer *inferrer, const struct body *body,
		      const struct inference *inference, size_t index)
{
	const struct instruction *instruction = &body->code.items[index];
	const struct instruction_evidence *known = &body->evidence.instructions[index];
	const struct inferred_instruction *inferred = &inference->instructions[index];
	uint64_t address = address_in(body, instruction->offset);

	add_inferred(&inferrer->added.falls,
		     (struct weighted_key){ address, address + instruction->size },
		     inferred->falls - evidence_falls(&body->evidence, index));
	if (instruction->type == BRANCH_CALL && instruction->has_target)
		add_inferred(
			&inferrer->added.edges,
			(struct weighted_key){ address, address_in(body, instruction->target) },
			inferred->runs - known->departures);
}

static void add_jump(struct inferrer *inferrer, const struct body *body,
		     const struct jump_runs *jump)
{
	const struct instruction *from = &body->code.items[jump->from];
	struct weighted_key key = { address_in(body, from->offset), 0,
				    from->has_target ? ARRIVAL_JUMP : ARRIVAL_INDIRECT };
	const struct weighted_count *seen;

	if (jump->to == NO_ROW && !from->has_target)
		return;
	key.second = address_in(body, from->has_target ? from->target
						       : body->code.items[jump->to].offset);
	seen = dict_get(&inferrer->weighted->edges, &key);
	add_inferred(&inferrer->added.edges, key, jump->runs - (seen ? seen->count : 0));
}

static void infer_function(struct inferrer *inferrer, uint64_t address)
{
	struct body body = { subject_function_at(inferrer->subject, address) };
	AUTO_INFERENCE struct inference inference = { 0 };

	if (body.function.size > MAX_FUNCTION_SIZE ||
	    !binary_offset_of(&inferrer->subject->binary, address, &body.offset))
		return;
	body.code = disassemble(inferrer->disassembler,
				&(struct segment){ .offset = body.offset,
						   .address = address,
						   .size = body.function.size },
				&(struct offsets){ 0 });
	if (!body.code.count)
		return;

	body.evidence = function_evidence_new(&body.code, &inferrer->totals);
	add_evidence(inferrer, &body);
	inference = infer_runs(&body.evidence);
	add_ranges(inferrer, &body, &inference);
	for (size_t i = 0; i < body.code.count; i++)
		add_exits(inferrer, &body, &inference, i);
	FOR_EACH(const struct jump_runs, jump, &inference.jumps)
		add_jump(inferrer, &body, jump);
	if (inference.entries > 0 && !strstr(body.function.name, ".cold"))
		add_amount(&inferrer->needed_entries, address, inference.entries);

	function_evidence_clear(&body.evidence);
	instructions_clear(&body.code);
}

static void choose_function(struct inferrer *inferrer, uint64_t address)
{
	struct function function = subject_function_at(inferrer->subject, address);

	if (address != ELSEWHERE && function.size)
		dict_add(&inferrer->functions, &function.address);
}

static void choose_those_that_ran(struct inferrer *inferrer)
{
	FOR_EACH(const struct amount, samples, &inferrer->samples)
		choose_function(inferrer, samples->key);
	FOR_EACH(const struct weighted_count, edge, &inferrer->weighted->edges) {
		choose_function(inferrer, edge->key.first);
		choose_function(inferrer, edge->key.second);
	}
}

static bool enters_function(const struct subject *subject, const struct weighted_count *edge)
{
	return edge->key.arrival != ARRIVAL_RETURN &&
	       subject_function_at(subject, edge->key.second).address == edge->key.second &&
	       (edge->key.arrival != ARRIVAL_JUMP ||
		subject_function_at(subject, edge->key.first).address != edge->key.second);
}

static void count_entries(struct inferrer *inferrer, const struct dict *edges)
{
	FOR_EACH(const struct weighted_count, edge, edges)
		if (enters_function(inferrer->subject, edge))
			add_amount(&inferrer->entries, edge->key.second, edge->count);
}

/* Chooses the callees of the calls that were just inferred. They may not have names yet. */
static void choose_callees(struct inferrer *inferrer)
{
	AUTO_DICT struct dict targets = DICT_OF(struct { uint64_t key; });

	FOR_EACH(const struct weighted_count, edge, &inferrer->added.edges)
		if (!subject_function_at(inferrer->subject, edge->key.second).size)
			dict_add(&targets, &edge->key.second);
	dict_sort(&targets, address_order);
	if (targets.count)
		resolve_names(&inferrer->subject->binary, &inferrer->subject->files,
			      &(struct offsets){ targets.rows, targets.count });

	dict_clear(&inferrer->functions);
	FOR_EACH(const struct weighted_count, edge, &inferrer->added.edges)
		if (enters_function(inferrer->subject, edge))
			choose_function(inferrer, edge->key.second);
}

static void move_counts(struct dict *into, struct dict *counts)
{
	FOR_EACH(const struct weighted_count, row, counts)
		add_inferred(into, row->key, row->count);
	dict_sort(into, weighted_count_order);
	dict_clear(counts);
}

static void infer_round(struct inferrer *inferrer)
{
	FOR_EACH(const uint64_t, address, &inferrer->functions)
		infer_function(inferrer, *address);
	choose_callees(inferrer);
	count_entries(inferrer, &inferrer->added.edges);
	move_counts(&inferrer->weighted->edges, &inferrer->added.edges);
	move_counts(&inferrer->weighted->ranges, &inferrer->added.ranges);
	move_counts(&inferrer->weighted->falls, &inferrer->added.falls);
}

/* A function that must have been entered, though no edge leads there, had an unknown caller. */
static void add_unknown_callers(struct inferrer *inferrer)
{
	FOR_EACH(const struct amount, needed, &inferrer->needed_entries)
		if (amount_at(&inferrer->entries, needed->key) == 0)
			add_inferred(&inferrer->added.edges,
				     (struct weighted_key){ ELSEWHERE, needed->key },
				     needed->value);
	move_counts(&inferrer->weighted->edges, &inferrer->added.edges);
}

void weighted_edges_infer(struct weighted_edges *weighted, struct subject *subject,
			  const struct runs *runs)
{
	struct inferrer inferrer = {
		.weighted = weighted,
		.subject = subject,
		.samples = DICT_OF(struct amount),
		.brief_traces = DICT_OF(struct brief_traces),
		.entries = DICT_OF(struct amount),
		.needed_entries = DICT_OF(struct amount),
		.functions = DICT_OF(struct { uint64_t key; }),
		.added = weighted_edges_new(),
	};

	for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
		if (run->window->sampling_config.looks_ahead)
			gather_run(&inferrer, run);
	if (inferrer.totals.count[COUNT_SAMPLES])
		inferrer.disassembler = disassembler_new(subject->files.code, false);

	if (inferrer.disassembler) {
		dict_sort(&inferrer.samples, address_order);
		dict_sort(&inferrer.brief_traces, address_order);
		count_entries(&inferrer, &weighted->edges);
		choose_those_that_ran(&inferrer);
		for (int level = 0; level <= CALL_LEVELS && inferrer.functions.count; level++)
			infer_round(&inferrer);
		add_unknown_callers(&inferrer);
	}

	disassembler_free(inferrer.disassembler);
	dict_clear(&inferrer.samples);
	dict_clear(&inferrer.brief_traces);
	dict_clear(&inferrer.entries);
	dict_clear(&inferrer.needed_entries);
	dict_clear(&inferrer.functions);
}
