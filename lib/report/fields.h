/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The fields that a row of any view can hold. Views fill rows with figures and locations. Sorting,
 * the terminal, JSON and HTML read them by their type alone, and so know no view.
 */
#pragma once

#include "lib/analysis/flow.h"

enum field {
	NO_FIELD,
	FIELD_SHARE,
	FIELD_TOTAL_SHARE,
	FIELD_SAMPLES,
	FIELD_BRANCHES,
	FIELD_COUNT,
	FIELD_NOT_TAKEN,
	FIELD_TAKEN_RATE,
	FIELD_MISPREDICTED,
	FIELD_MISPREDICTION_RATE,
	FIELD_UNCERTAINTY,
	FIELD_VISITS,
	FIELD_ABORTED,
	FIELD_IN_TRANSACTION,
	FIELD_CYCLES,
	FIELD_MEAN_CYCLES,
	FIELD_COUNTER,
	FIELD_LAST_COUNTER = FIELD_COUNTER + MAX_COUNTERS - 1,
	FIELD_TARGET_COUNT,
	FIELD_TARGET_SHARE,
	FIELD_FUNCTION_SHARE,
	FIELD_ITERATIONS,
	FIELD_TRIPS,
	FIELD_DEPTH,
	FIELD_TYPE,
	FIELD_FUNCTION,
	FIELD_FROM,
	FIELD_TO,
	FIELD_START,
	FIELD_END,
	FIELD_AT,
	FIELD_LINE,
	FIELD_BINARY,
	FIELD_CALLERS,
	FIELD_COMMAND,
	FIELD_THREAD,
	FIELD_FRAMES,
	FIELD_REGISTERS,
	FIELD_TRIP_COUNTS,
	FIELD_LIMIT,
};

enum cell_type {
	CELL_COUNT,
	CELL_RATE,
	CELL_MEAN,
	CELL_BRANCH_TYPE, /* this and those below are text */
	CELL_FUNCTION,
	CELL_LOCATION,
	CELL_LINE,
	CELL_BINARY,
	CELL_CALLERS,
	CELL_COMMAND,
	CELL_THREAD,
	CELL_STACK,
	CELL_REGISTERS,
	CELL_TRIP_COUNTS,
	CELL_TYPE_COUNT,
};

struct field_spec {
	const char *key; /* in JSON and for --sort; NULL if the JSON of a place has it already */
	const char *title;
	enum cell_type type;
	unsigned int needs; /* a mask of enum feature */
	const char *meaning;
};

extern const struct field_spec fields[FIELD_LIMIT];

/* Gives a field as this index fills it: an estimate is titled and explained as one. */
const struct field_spec *field_in(const struct code_index *code_index, enum field field);

static inline bool field_is_figure(enum field field)
{
	return fields[field].type <= CELL_MEAN;
}

/* What a reader should know about a cell. Each has a sign, and a note that explains it. */
enum mark {
	MARK_THIN = 1 << 0,
	MARK_SATURATED = 1 << 1,
	MARK_INFERRED = 1 << 2,
	MARK_ESTIMATED = 1 << 3, /* its sign is in the title of the column */
};

/* What the function in a detail is to the function of its row. It is that cell's `number`. */
enum relation {
	RELATION_NONE,
	RELATION_CALLER,
	RELATION_CALLEE,
	RELATION_COUNT,
};

struct cell {
	bool filled;
	bool beside;   /* a location in the row's own function, shown by its offset alone */
	bool weighted; /* a count that is made from weights */
	uint8_t marks;
	uint32_t number;      /* in `process`: a chain, or the place that has the registers */
	uint64_t part, whole; /* a count or a type is `part`; a `whole` of 0 means unknown */
	uint64_t raw;         /* for a weighted count: what JSON has under the field's own key */
	size_t depth;         /* how much of a chain to show */
	bool cut;             /* the chain had more than was recorded */
	union {
		const struct process *process;
		const struct trip_counts *trip_counts;
	};
	struct location location;
};

struct row {
	struct cell cells[FIELD_LIMIT];
};

static inline bool cell_has_value(const struct cell *cell)
{
	return cell->filled && cell->whole;
}

static inline double cell_value(const struct cell *cell)
{
	return (double)cell->part / (double)cell->whole;
}

struct cell cell_of_count(uint64_t count);

/* Makes a count of how often something ran, which is weighted if the profile has weights. */
struct cell cell_of_runs(const struct code_index *code_index, struct runs_tally runs);

/* Gives a count as it was seen, before any weighting. */
static inline uint64_t cell_raw_count(const struct cell *cell)
{
	return cell->weighted ? cell->raw : cell->part;
}

struct cell cell_of_location(const struct location *location);

/* Make a rate or a mean. A ratio is thin if `whole` is small; a share, if `observations` is. */
struct cell cell_of_ratio(const struct code_index *code_index, uint64_t part, uint64_t whole);
struct cell cell_of_share(const struct code_index *code_index, uint64_t part, uint64_t whole,
			  uint64_t observations);

/* Makes a ratio of two weights. It is thin if `observations`, the count of the whole, is small. */
struct cell cell_of_weights(const struct code_index *code_index, uint64_t part, uint64_t whole,
			    uint64_t observations);

/* Fills in `field` and the next, and the first location's line and binary. `second` may be NULL. */
void row_set_locations(struct row *row, enum field field, const struct location *first,
		       const struct location *second);

/* The first fills in count, mispredictions and cycles; the second, taken and not taken. */
void row_set_edge_counts(struct row *row, const struct code_index *code_index,
			 const struct edge_counts *counts);
void row_set_outcomes(struct row *row, const struct code_index *code_index,
		      struct outcomes outcomes);

void row_set_loop(struct row *row, const struct code_index *code_index,
		  const struct flow_loop *loop);
void row_set_function(struct row *row, const struct code_index *code_index,
		      const struct hot_function *function);

/* Fills in a row for one of the targets of an indirect branch. */
void row_set_target(struct row *row, const struct code_index *code_index,
		    const struct departures *departures, size_t index);
