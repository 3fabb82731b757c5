/* SPDX-License-Identifier: BSD-2-Clause */
/* The columns of each of `top`'s lists: how they sort it, and the lines that they make of it. */
#pragma once

#include "cli/top/rows.h"

#define BAR_WHOLE "━"
#define BAR_HALF "╸"

struct top_table {
	enum level level;
	size_t sort;           /* a column; 0 is always one to sort by */
	struct top_row parent; /* shares are of its figures */
	uint64_t weight;       /* the most that a count was scaled by */
	struct top_row *rows;
	size_t count;
};

/* The next column that this profile can be sorted by. */
size_t top_table_next_sort(const struct top_table *table);
void top_table_sort(struct top_table *table);

/* Gives the table as text to free: the titles, and then a line for each row. */
char *top_table_text(const struct top_table *table, size_t width);
