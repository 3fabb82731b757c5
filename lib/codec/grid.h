/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A list of rows of numbers, stored a column at a time. A column of sorted rows, each number
 * given as its difference from a like one, compresses to half of what the rows would.
 */
#pragma once

#include "lib/base/bytes.h"

#define GRID_MAX_COLUMNS 9

/* What a column's numbers are the differences from. */
enum grid_base {
	BASE_NONE = 1,
	BASE_ABOVE, /* the same column of the row before */
	BASE_LEFT,  /* the column before, in the same row */
};

/* A layout is a list of those, ended by 0. */
struct grid {
	const enum grid_base *layout;
	uint64_t *cells;
	size_t rows;
};

/* A grid of zeros, to clear. */
struct grid grid_new(const enum grid_base *layout, size_t rows);
void grid_clear(struct grid *grid);
#define AUTO_GRID __attribute__((cleanup(grid_clear)))

uint64_t *grid_row(const struct grid *grid, size_t row);

/* Orders the rows by their first column, then their second, and so on. */
void grid_sort(struct grid *grid);

/* Where the columns end in `bytes`, so that a compressor can take each on its own. */
struct grid_output {
	struct buffer bytes;
	size_t *ends;
	size_t end_count;
};

void grid_write(const struct grid *grid, struct grid_output *out);

struct grid_reader {
	const enum grid_base *layout;
	uint64_t rows_left;
	struct cursor columns[GRID_MAX_COLUMNS];
	uint64_t row[GRID_MAX_COLUMNS];
};

struct grid_reader grid_open(const enum grid_base *layout, struct cursor *in);

/* Fills `row`. Gives false at the end, or at damage. */
bool grid_next(struct grid_reader *reader);

/* Whether all rows have been read, and were all that the columns held. */
bool grid_was_whole(const struct grid_reader *reader);
