/* SPDX-License-Identifier: BSD-2-Clause */
/* A view's rows, filtered, sorted and limited as the settings say. */
#pragma once

#include "lib/report/views.h"

struct table {
	const struct report *report;
	const struct view_spec *view;
	struct findings findings;
	struct ranked *rows;
	size_t matched;
	size_t shown;
	const char *emptied_by; /* the option that left no row, or NULL */

	/* The view's columns that this profile can fill, with printable titles. */
	struct view_column columns[MAX_COLUMNS];
	size_t column_count;
};

#define AUTO_TABLE __attribute__((cleanup(table_clear)))

struct table table_of(struct report *report, const struct view_spec *view);
void table_clear(struct table *table);

void table_row(const struct table *table, size_t index, struct row *row);
struct details table_details(const struct table *table, size_t index); /* free its rows */

bool view_has_field(const struct view_spec *view, enum field field);

/* Whether --binary with this text selects the location. */
bool binary_matches(const struct location *location, const char *text);
