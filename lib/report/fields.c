/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/fields.h"

#include "lib/report/estimates.h"

#define COUNTER_MEANING "mean occurrences of this event in one run"

const struct field_spec fields[FIELD_LIMIT] = {
	[FIELD_SHARE] = { "share", "Share", CELL_RATE },
	[FIELD_TOTAL_SHARE] = { "total_share", "Total", CELL_RATE, 0,
				"samples in it or in what it called" },
	[FIELD_SAMPLES] = { "samples", "Samples", CELL_COUNT },
	[FIELD_BRANCHES] = { "branches", "Branches", CELL_COUNT, HAS_BRANCHES,
			     "its taken branches in the samples" },
	[FIELD_COUNT] = { "count", "Taken", CELL_COUNT, 0, "how often it ran in the samples" },
	[FIELD_NOT_TAKEN] = { "not_taken", "Not taken", CELL_COUNT, HAS_RANGES,
			      "how often code ran on past it" },
	[FIELD_TAKEN_RATE] = { "taken_rate", "Taken %", CELL_RATE, HAS_RANGES,
			       "how likely it is to be taken" },
	[FIELD_MISPREDICTED] = { "mispredicted", "Misses", CELL_COUNT, HAS_PREDICTIONS },
	[FIELD_MISPREDICTION_RATE] = { "misprediction_rate", "Mispredicted", CELL_RATE,
				       HAS_MISPREDICTION_RATES,
				       "a share of taken executions: hardware records no others" },
	[FIELD_UNCERTAINTY] = { "uncertainty", "+/-", CELL_RATE, HAS_ESTIMATES,
				"the standard error of that estimate" },
	[FIELD_VISITS] = { "visits", "Visits", CELL_COUNT, HAS_ESTIMATES,
			   "executions that the estimate rests on" },
	[FIELD_ABORTED] = { "aborted", "Aborts", CELL_COUNT },
	[FIELD_IN_TRANSACTION] = { "in_transaction", "In transaction", CELL_COUNT },
	[FIELD_CYCLES] = { "cycles", "Cycles", CELL_COUNT, HAS_CYCLES },
	[FIELD_MEAN_CYCLES] = { "mean_cycles", "Cycles", CELL_MEAN, HAS_CYCLES,
				"mean cycles since the taken branch before" },
	[FIELD_COUNTER] = { "counter_1", "", CELL_MEAN, 0, COUNTER_MEANING },
	[FIELD_COUNTER + 1] = { "counter_2", "", CELL_MEAN, 0, COUNTER_MEANING },
	[FIELD_COUNTER + 2] = { "counter_3", "", CELL_MEAN, 0, COUNTER_MEANING },
	[FIELD_COUNTER + 3] = { "counter_4", "", CELL_MEAN, 0, COUNTER_MEANING },
	[FIELD_TARGET_COUNT] = { "target_count", "Targets", CELL_COUNT },
	[FIELD_TARGET_SHARE] = { "target_share", "Of these", CELL_RATE, 0,
				 "this target's share of the branch" },
	[FIELD_FUNCTION_SHARE] = { "function_share", "Of it", CELL_RATE, 0,
				   "this caller's or callee's share of the function's total" },
	[FIELD_ITERATIONS] = { "iterations", "Iterations", CELL_COUNT, 0,
			       "iterations in the samples" },
	[FIELD_TRIPS] = { "trips", "Trips", CELL_MEAN, 0,
			  "estimated iterations each time that the loop is entered" },
	[FIELD_DEPTH] = { "depth", "Depth", CELL_COUNT, 0, "1 for a function's outermost loop" },
	[FIELD_TYPE] = { "type", "Type", CELL_BRANCH_TYPE },
	[FIELD_FUNCTION] = { "function", "Function", CELL_FUNCTION },
	[FIELD_FROM] = { "from", "From", CELL_LOCATION },
	[FIELD_TO] = { "to", "To", CELL_LOCATION },
	[FIELD_START] = { "start", "Start", CELL_LOCATION },
	[FIELD_END] = { "end", "End", CELL_LOCATION },
	[FIELD_AT] = { "at", "At", CELL_LOCATION },
	[FIELD_LINE] = { NULL, "Line", CELL_LINE },
	[FIELD_BINARY] = { NULL, "Binary", CELL_BINARY },
	[FIELD_CALLERS] = { "callers", "Caller", CELL_CALLERS, HAS_CALLERS,
			    "the most frequent caller, and its share if there are others" },
	[FIELD_COMMAND] = { "comm", "Command", CELL_COMMAND },
	[FIELD_THREAD] = { "thread", "Thread", CELL_THREAD, 0,
			   "a name with * is the sum of the threads whose names fit it" },
	[FIELD_FRAMES] = { "frames", "Stack, innermost first", CELL_STACK },
	[FIELD_REGISTERS] = { "registers", "Registers that were not always 0", CELL_REGISTERS },
	[FIELD_TRIP_COUNTS] = { "trip_counts", "Est. trip counts", CELL_TRIP_COUNTS, HAS_ESTIMATES,
				"how often the loop makes so many trips" },
};

const struct field_spec *field_in(const struct code_index *code_index, enum field field)
{
	static const struct field_spec estimated_rate = {
		"misprediction_rate", "Est. missed", CELL_RATE, HAS_ESTIMATES,
		"mispredictions as a share of all executions, estimated from look-ahead's traces"
	};

	if (field == FIELD_MISPREDICTION_RATE && code_index_has(code_index, HAS_ESTIMATES))
		return &estimated_rate;
	return &fields[field];
}

struct cell cell_of_count(uint64_t count)
{
	return (struct cell){ .filled = true, .part = count, .whole = 1 };
}

struct cell cell_of_runs(const struct code_index *code_index, struct runs_tally runs)
{
	uint64_t unit = code_index->profile->weight_unit;
	struct cell cell = cell_of_count(weighted_count(runs.weight, unit));

	cell.weighted = unit;
	cell.marks = tally_is_inferred(runs) ? MARK_INFERRED : 0;
	cell.raw = cell.marks ? cell.part : runs.count;
	return cell;
}

struct cell cell_of_location(const struct location *location)
{
	return (struct cell){ .filled = true, .location = *location };
}

struct cell cell_of_share(const struct code_index *code_index, uint64_t part, uint64_t whole,
			  uint64_t observations)
{
	return (struct cell){
		.filled = true,
		.marks = whole && code_index_is_thin(code_index, part ? observations : UINT64_MAX)
				 ? MARK_THIN
				 : 0,
		.part = part,
		.whole = whole,
	};
}

struct cell cell_of_weights(const struct code_index *code_index, uint64_t part, uint64_t whole,
			    uint64_t observations)
{
	struct cell cell = cell_of_share(code_index, part, whole, observations);

	cell.marks = whole && code_index_is_thin(code_index, observations) ? MARK_THIN : 0;
	return cell;
}

struct cell cell_of_ratio(const struct code_index *code_index, uint64_t part, uint64_t whole)
{
	return cell_of_weights(code_index, part, whole, whole);
}

void row_set_locations(struct row *row, enum field field, const struct location *first,
		       const struct location *second)
{
	row->cells[field] = row->cells[FIELD_LINE] = row->cells[FIELD_BINARY] =
		cell_of_location(first);
	if (!second)
		return;

	row->cells[field + 1] = cell_of_location(second);
	row->cells[field + 1].beside = first->binary && first->binary == second->binary &&
				       first->symbol == second->symbol &&
				       !(second->place->flags & PLACE_HIDDEN);
}

static void set_mispredictions(struct row *row, const struct code_index *code_index,
			       const struct edge_counts *counts)
{
	uint64_t reported = counts->mispredicted + counts->predicted;

	if (!code_index_has(code_index, HAS_PREDICTIONS))
		return;
	row->cells[FIELD_MISPREDICTED] = cell_of_count(counts->mispredicted);
	row->cells[FIELD_MISPREDICTED].whole = reported > 0;
	row->cells[FIELD_MISPREDICTION_RATE] =
		cell_of_ratio(code_index, counts->mispredicted, reported);
}

void row_set_edge_counts(struct row *row, const struct code_index *code_index,
			 const struct edge_counts *counts)
{
	row->cells[FIELD_COUNT] =
		cell_of_runs(code_index, (struct runs_tally){ counts->count, counts->weight });
	set_mispredictions(row, code_index, counts);
	row->cells[FIELD_MEAN_CYCLES] = cell_of_ratio(code_index, counts->cycles, counts->timed);
}

void row_set_outcomes(struct row *row, const struct code_index *code_index,
		      struct outcomes outcomes)
{
	row->cells[FIELD_NOT_TAKEN] = cell_of_runs(
		code_index, (struct runs_tally){ outcomes.not_taken, outcomes.not_taken_weight });
	row->cells[FIELD_NOT_TAKEN].whole = outcomes_total(outcomes) > 0;
	row->cells[FIELD_TAKEN_RATE] =
		cell_of_weights(code_index, outcomes.taken_weight, outcomes_weight(outcomes),
				outcomes_total(outcomes));
}

void row_set_loop(struct row *row, const struct code_index *code_index,
		  const struct flow_loop *loop)
{
	struct trips trips = loop_trips(loop);
	struct runs_tally iterations = loop->repeats, visits = loop->entries;

	tally_add(&iterations, loop->exits);
	tally_add(&visits, loop->exits);
	row->cells[FIELD_SAMPLES] = cell_of_count(loop->samples);
	row->cells[FIELD_ITERATIONS] = cell_of_runs(code_index, iterations);
	row->cells[FIELD_TRIPS] = cell_of_weights(code_index, trips.iterations, trips.visits,
						  max(loop->entries.count, loop->exits.count));
	if (trips.visits && (tally_is_inferred(iterations) || tally_is_inferred(visits)))
		row->cells[FIELD_TRIPS].marks = MARK_INFERRED;
	row->cells[FIELD_DEPTH] = cell_of_count(loop->depth);
}

void row_set_function(struct row *row, const struct code_index *code_index,
		      const struct hot_function *function)
{
	uint64_t total = code_index->totals.count[COUNT_SAMPLES];

	row->cells[FIELD_SHARE] = cell_of_share(code_index, function->self, total, function->self);
	row->cells[FIELD_TOTAL_SHARE] =
		cell_of_share(code_index, function->total, total, function->total);
	row->cells[FIELD_SAMPLES] = cell_of_count(function->self);
	row->cells[FIELD_BRANCHES] = cell_of_runs(
		code_index, (struct runs_tally){ function->edges.count, function->edges.weight });
	set_mispredictions(row, code_index, &function->edges);
	row_set_function_estimate(row, code_index, &function->key);
	/* Look-ahead cannot see the kernel's branches. */
	if (code_index->profile->window.sampling_config.looks_ahead &&
	    function->location.place->context != CONTEXT_USER)
		row->cells[FIELD_BRANCHES].whole = 0;
	row->cells[FIELD_FUNCTION] = row->cells[FIELD_BINARY] =
		cell_of_location(&function->location);
}

void row_set_target(struct row *row, const struct code_index *code_index,
		    const struct departures *departures, size_t index)
{
	const struct hot_branch *branch = &departures->items[index];
	struct branch_ends ends = branch_locate(code_index->profile, branch);

	row_set_edge_counts(row, code_index, &branch->counts);
	row->cells[FIELD_TARGET_SHARE] = cell_of_weights(
		code_index, branch->counts.weight, departures->sum.weight, departures->sum.count);
	row->cells[FIELD_TO] = row->cells[FIELD_LINE] = cell_of_location(&ends.to);
	row->cells[FIELD_TO].beside = ends.to.symbol && ends.to.symbol == ends.from.symbol &&
				      !branch_enters_function(code_index, branch);
}
