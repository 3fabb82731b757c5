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
	REPORT_VIEW_COUNT,
};

struct report_settings {
	int view;
	uint64_t limit;   /* rows of each view */
	uint64_t details; /* callers or targets below each row */
	enum field sort;  /* none for each view's own order */
	bool reverse;
	uint64_t callers; /* how many to split a branch by; 0 only names the most frequent */
	char function[OPTION_TEXT_SIZE];
	char binary[OPTION_TEXT_SIZE];
	uint64_t min_count;
	bool json;
};

struct report {
	const struct code_index *code_index;
	const struct report_settings *settings;
	struct dict callers; /* hot_callers, once a view has needed them */
};

/* What a view has found: its own kind of items, in its own order. */
struct findings {
	struct dict items;
	uint64_t total; /* what the shares are relative to */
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
	const char *title; /* if not the field's own */
};

struct view_spec {
	const char *title;
	unsigned int needs; /* a mask of enum feature */
	const char *absent; /* what a profile has none of, if there is no item */
	struct view_column columns[MAX_COLUMNS];
	struct findings (*find)(struct report *report);
	void (*describe)(const struct report *report, const void *item, uint64_t total,
			 struct row *row);

	/* These two are only for a view whose rows have details. */
	void (*divide)(const struct report *report, const void *item, struct details *details);
	const char *details_key;
};

extern const struct view_spec functions_view, branches_view, mispredictions_view, blocks_view,
	loops_view, calls_view, indirect_view, transactions_view, stacks_view, registers_view;
