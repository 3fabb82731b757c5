/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A table of numbers that is stored a column at a time. When the rows are sorted, and each number
 * is stored as its difference from a similar one, it compresses to half the size of plain rows.
 */
#pragma once

#include "lib/base/bytes.h"

#define GRID_MAX_COLUMNS 9

/* Rows are read and written this many at a time, so that each column has a loop of its own. */
#define GRID_BLOCK 256

/* What is subtracted from each number of a column before it is stored. */
enum grid_base {
	BASE_NONE = 1,
	BASE_ABOVE, /* the same column of the row before */
	BASE_LEFT,  /* the column before, in the same row */
};

/* Zigzag encoding keeps small differences short: 0, -1, 1, -2, ... become 0, 1, 2, 3, ... */
static inline uint64_t fold_sign(uint64_t difference)
{
	return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t unfold_sign(uint64_t number)
{
	return number >> 1 ^ (0 - (number & 1));
}

/* `layout` has one base for each column, and ends with 0. */
struct grid {
	const enum grid_base *layout;
	uint64_t *cells;
	size_t rows, width;
};

/* Makes a grid of zeros, which the caller clears. The layout must outlive it. */
struct grid grid_new(const enum grid_base *layout, size_t rows);
void grid_clear(struct grid *grid);
#define AUTO_GRID __attribute__((cleanup(grid_clear)))

uint64_t *grid_row(const struct grid *grid, size_t row);

/* Orders the rows from `first` up to `end` by their first column, then their second, and so on. */
void grid_sort(struct grid *grid, size_t first, size_t end);

/* Written grids, with the offset where each column ends, so that each can be compressed alone. */
struct grid_output {
	struct buffer bytes;
	size_t *ends;
	size_t end_count;
};

void grid_write(const struct grid *grid, struct grid_output *out);

/* Writes a list whose columns the caller has encoded, and clears those. */
void grid_put_columns(struct grid_output *out, size_t rows, struct buffer *columns, size_t width);

struct grid_reader {
	const enum grid_base *layout;
	uint64_t rows_left;
	struct cursor columns[GRID_MAX_COLUMNS];
	uint64_t above[GRID_MAX_COLUMNS];
	uint64_t cells[GRID_MAX_COLUMNS][GRID_BLOCK];
};

void grid_open(struct grid_reader *reader, const enum grid_base *layout, struct cursor *in);

/* Reads the next rows into reader->cells. Gives their number: 0 at the end, or on damaged data. */
size_t grid_read(struct grid_reader *reader);

/* Whether all rows have been read, and no column has bytes left over. */
bool grid_was_whole(const struct grid_reader *reader);
