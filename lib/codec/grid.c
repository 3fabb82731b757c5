/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/codec/grid.h"

struct grid grid_new(const enum grid_base *layout, size_t rows)
{
	struct grid grid = { .layout = layout, .rows = rows };

	while (layout[grid.width])
		grid.width++;
	grid.cells = allocate(rows, grid.width * sizeof(uint64_t));
	return grid;
}

void grid_clear(struct grid *grid)
{
	free_pointer(&grid->cells);
}

uint64_t *grid_row(const struct grid *grid, size_t row)
{
	return &grid->cells[row * grid->width];
}

static int row_order(const void *left, const void *right, void *width)
{
	const uint64_t *a = left, *b = right;
	size_t column = 0;

	while (column + 1 < *(const size_t *)width && a[column] == b[column])
		column++;
	return compare_numbers(a[column], b[column]);
}

void grid_sort(struct grid *grid, size_t first, size_t end)
{
	if (end - first > 1)
		qsort_r(grid_row(grid, first), end - first, grid->width * sizeof(uint64_t),
			row_order, &grid->width);
}

/* Zigzag encoding keeps small differences short: 0, -1, 1, -2, ... become 0, 1, 2, 3, ... */
static uint64_t fold_sign(uint64_t difference)
{
	return difference << 1 ^ (0 - (difference >> 63));
}

static uint64_t unfold_sign(uint64_t number)
{
	return number >> 1 ^ (0 - (number & 1));
}

static void put_column(const struct grid *grid, size_t column, struct buffer *out)
{
	enum grid_base base = grid->layout[column];
	uint64_t above = 0;

	for (size_t row = 0; row < grid->rows; row++) {
		const uint64_t *cell = &grid->cells[row * grid->width + column];

		if (base == BASE_NONE)
			put_number(out, *cell);
		else
			put_number(out, fold_sign(*cell - (base == BASE_LEFT ? cell[-1] : above)));
		above = *cell;
	}
}

void grid_write(const struct grid *grid, struct grid_output *out)
{
	put_number(&out->bytes, grid->rows);
	for (size_t column = 0; grid->rows && grid->layout[column]; column++) {
		AUTO_BUFFER struct buffer numbers = { 0 };

		put_column(grid, column, &numbers);
		put_number(&out->bytes, numbers.size);
		put_bytes(&out->bytes, numbers.data, numbers.size);
		*APPEND(out->ends, out->end_count) = out->bytes.size;
	}
}

struct grid_reader grid_open(const enum grid_base *layout, struct cursor *in)
{
	struct grid_reader reader = { .layout = layout, .rows_left = take_number(in) };

	for (size_t column = 0; reader.rows_left && layout[column]; column++)
		reader.columns[column] = take_cursor(in, take_number(in));
	return reader;
}

bool grid_next(struct grid_reader *reader)
{
	if (!reader->rows_left)
		return false;

	for (size_t column = 0; reader->layout[column]; column++) {
		uint64_t number = take_number(&reader->columns[column]);
		uint64_t *cell = &reader->row[column];

		if (reader->columns[column].overrun)
			return false;
		if (reader->layout[column] == BASE_NONE)
			*cell = number;
		else
			*cell = unfold_sign(number) +
				(reader->layout[column] == BASE_LEFT ? cell[-1] : *cell);
	}
	reader->rows_left--;
	return true;
}

bool grid_was_whole(const struct grid_reader *reader)
{
	for (size_t column = 0; reader->layout[column]; column++)
		if (reader->columns[column].left)
			return false;
	return !reader->rows_left;
}
