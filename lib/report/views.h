/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's views. A new one is a `struct view_spec`, and a row in report.c. */
#pragma once

#include "lib/report/columns.h"
#include "lib/report/fields.h"
#include "lib/report/report.h"

struct report {
	const struct code_index *code_index;
	const struct report_settings *settings;
	struct dict callers; /* hot_callers, once a view has needed them */
};

/* What a view has found: its own kind of items, in its own order. */
struct findings {
	struct dict items;
	uint64_t total; /* that shares are of */
};

/* The parts that a row divides into, of which only the first `limit` are made. */
struct details {
	size_t limit;
	struct row *rows;
	size_t count;
	size_t found;
};

/* An empty row, or NULL past the limit. */
struct row *details_add(struct details *details);

struct view_column {
	enum field field;
	uint8_t spare;     /* as in struct column */
	const char *title; /* if not the field's own */
};

struct view_spec {
	const char *title;
	unsigned int needs; /* features */
	const char *absent; /* what a profile has none of, if there is no item */
	struct view_column columns[MAX_COLUMNS];
	struct findings (*find)(struct report *report);
	void (*describe)(const struct report *report, const void *item, uint64_t total,
			 struct row *row);

	/* Optional. */
	void (*divide)(const struct report *report, const void *item, struct details *details);
	const char *details_key;
};

extern const struct view_spec functions_view, branches_view, mispredictions_view, blocks_view,
	loops_view, calls_view, indirect_view, transactions_view, stacks_view, registers_view;

/* By enum report_view; NULL for REPORT_ALL. */
extern const struct view_spec *const report_views[REPORT_VIEW_COUNT];
