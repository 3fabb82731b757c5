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

static void put_block(const struct grid *grid, size_t first, size_t column, struct buffer *out)
{
	size_t count = min(grid->rows - first, GRID_BLOCK);
	enum grid_base base = grid->layout[column];
	uint64_t above = first ? grid_row(grid, first - 1)[column] : 0;
	uint64_t numbers[GRID_BLOCK];

	for (size_t i = 0; i < count; i++) {
		const uint64_t *cell = &grid_row(grid, first + i)[column];

		if (base == BASE_NONE)
			numbers[i] = *cell;
		else
			numbers[i] = fold_sign(*cell - (base == BASE_LEFT ? cell[-1] : above));
		above = *cell;
	}
	put_numbers(out, numbers, count);
}

void grid_put_columns(struct grid_output *out, size_t rows, struct buffer *columns, size_t width)
{
	put_number(&out->bytes, rows);
	for (size_t column = 0; rows && column < width; column++) {
		put_number(&out->bytes, columns[column].size);
		put_bytes(&out->bytes, columns[column].data, columns[column].size);
		*APPEND(out->ends, out->end_count) = out->bytes.size;
		buffer_clear(&columns[column]);
	}
}

void grid_write(const struct grid *grid, struct grid_output *out)
{
	struct buffer columns[GRID_MAX_COLUMNS] = { 0 };

	for (size_t first = 0; first < grid->rows; first += GRID_BLOCK)
		for (size_t column = 0; column < grid->width; column++)
			put_block(grid, first, column, &columns[column]);

	grid_put_columns(out, grid->rows, columns, grid->width);
}

void grid_open(struct grid_reader *reader, const enum grid_base *layout, struct cursor *in)
{
	memset(reader, 0, offsetof(struct grid_reader, cells));
	reader->layout = layout;
	reader->rows_left = take_number(in);
	for (size_t column = 0; reader->rows_left && layout[column]; column++)
		reader->columns[column] = take_cursor(in, take_number(in));
}

static void add_bases(struct grid_reader *reader, size_t column, size_t count)
{
	uint64_t *cells = reader->cells[column];
	uint64_t above = reader->above[column];

	if (reader->layout[column] == BASE_LEFT) {
		for (size_t i = 0; i < count; i++)
			cells[i] = reader->cells[column - 1][i] + unfold_sign(cells[i]);
	} else if (reader->layout[column] == BASE_ABOVE) {
		for (size_t i = 0; i < count; i++)
			cells[i] = above += unfold_sign(cells[i]);
		reader->above[column] = above;
	}
}

size_t grid_read(struct grid_reader *reader)
{
	size_t count = min(reader->rows_left, GRID_BLOCK);

	for (size_t column = 0; reader->layout[column]; column++) {
		take_numbers(&reader->columns[column], reader->cells[column], count);
		if (reader->columns[column].overrun)
			return 0;
		add_bases(reader, column, count);
	}
	reader->rows_left -= count;
	return count;
}

bool grid_was_whole(const struct grid_reader *reader)
{
	for (size_t column = 0; reader->layout[column]; column++)
		if (reader->columns[column].left)
			return false;
	return !reader->rows_left;
}
