/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the user of `top` is: which list is open, in what order, and which row is chosen. */
#pragma once

#include "cli/top/rows.h"

#define TOP_SEARCH_SIZE 64

#define BAR_WHOLE "━"
#define BAR_HALF "╸"

/* What is remembered of each level, through refreshes and while a deeper one is open. */
struct top_position {
	size_t chosen;
	size_t first; /* the first row on the screen */
	size_t sort;  /* the column to sort by; column 0 is always sortable */
	bool follows; /* the choice follows the row with `id`, and not the rank */
	uint64_t id;
	char *name; /* the name of the row that was opened */
	char search[TOP_SEARCH_SIZE];
};

/* The state of all levels. A zeroed struct is an empty view. */
struct top_view {
	struct buffer data;
	struct top_row whole;
	struct top_position positions[LEVEL_COUNT];
	/* The list that is open. */
	enum level level;
	struct top_row parent; /* shares are taken of this row's figures */
	struct top_row *rows;
	size_t count;
	char *text; /* the list, cut into `lines`; NULL when it has to be made anew */
	char **lines;
	size_t width;
};

void top_view_clear(struct top_view *view);

/* Shows new data, which top_rows_write wrote. It takes over the buffer. */
void top_view_replace(struct top_view *view, struct buffer *data);

static inline struct top_position *top_view_position(struct top_view *view)
{
	return &view->positions[view->level];
}

void top_view_move(struct top_view *view, long rows);
void top_view_open(struct top_view *view);
void top_view_close(struct top_view *view);
void top_view_sort(struct top_view *view);

/* Shows only the rows that hold this text. */
void top_view_search(struct top_view *view, const char *text);

/* Gives the lines to draw: the titles, and then one for each row. */
char *const *top_view_lines(struct top_view *view, size_t width);
