/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's views. A new one is a view_spec, a report_view, and its rows in report.c. */
#pragma once

#include "lib/options/options.h"
#include "lib/report/columns.h"
#include "lib/report/fields.h"

enum report_view {
	REPORT_ALL,
	REPORT_FUNCTIONS,
	REPORT_BRANCHES,
	REPORT_MISPREDICTIONS,
	REPORT_BLOCKS,
	REPORT_LOOPS,
	REPORT_CALLS,
	REPORT_INDIRECT,
	REPORT_TRANSACTIONS,
	REPORT_STACKS,
	REPORT_REGISTERS,
	REPORT_THREADS,
	REPORT_CALL_GRAPH,
	REPORT_VIEW_COUNT,
};

struct report_settings {
	int view;
	uint64_t limit;   /* the most rows of each view */
	uint64_t details; /* callers or targets below each row */
	enum field sort;  /* FIELD_NONE for each view's own order */
	bool reverse;
	uint64_t callers; /* how many callers to split a branch by; 0 names the most frequent */
	char function[OPTION_TEXT_SIZE];
	char binary[OPTION_TEXT_SIZE];
	uint64_t min_count;
	bool without_trifles; /* a table ends before the rows that have next to no share */
	bool verbose;
	bool json;
};

struct report {
	const struct code_index *code_index;
	const struct report_settings *settings;
};

/* The parts that a row divides into, of which only the first `limit` are made. */
struct details {
	size_t limit;
	struct row *rows;
	size_t count;
	size_t found;
};

/* Adds an empty row and gives it, or gives NULL past the limit. */
struct row *details_add(struct details *details);

struct view_column {
	enum field field;
	uint8_t spare;     /* as in struct column */
	const char *title; /* NULL for the field's own title */
};

/* A view's rows, filtered, sorted and limited as the settings say. */
struct view_table {
	const struct report *report;
	const struct code_index *code_index; /* the report's index */
	const struct view_spec *view;

	/* The view's `find` sets these two. */
	struct dict items; /* rows of the view's own type, in its own order */
	uint64_t total;    /* what the shares are relative to */

	struct dict callers; /* those of the shown rows, which the view's `complete` may set */

	struct ranked *rows;
	size_t matched;
	size_t shown;
	const char *emptied_by; /* the option that left no row, or NULL */

	/* The view's columns that this profile can fill, with printable titles. */
	struct view_column columns[MAX_COLUMNS];
	size_t column_count;
};

struct view_spec {
	const char *title;
	unsigned int needs;  /* a mask of enum feature */
	const char *absent;  /* what a profile has none of, if there is no item */
	const char *unknown; /* what to say instead if it lacks what the view needs; optional */
	struct view_column columns[MAX_COLUMNS];
	void (*find)(struct view_table *table);
	void (*complete)(struct view_table *table); /* finds what only shown rows need; optional */
	void (*describe)(const struct view_table *table, const void *item, struct row *row);

	/* These two are only for a view whose rows have details. */
	void (*divide)(const struct view_table *table, const void *item, struct details *details);
	const char *details_key;
};

extern const struct view_spec functions_view, branches_view, mispredictions_view, blocks_view,
	loops_view, calls_view, indirect_view, transactions_view, stacks_view, registers_view,
	threads_view, call_graph_view, estimates_view;

#define AUTO_TABLE __attribute__((cleanup(table_clear)))

struct view_table table_of(const struct report *report, const struct view_spec *view);
void table_clear(struct view_table *table);

const void *table_item(const struct view_table *table, size_t index);
void table_row(const struct view_table *table, size_t index, struct row *row);
struct details table_details(const struct view_table *table, size_t index); /* free its rows */

bool view_has_field(const struct view_spec *view, enum field field);

/* Whether --binary with this text selects the location. */
bool binary_matches(const struct location *location, const char *text);
