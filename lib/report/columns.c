/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/columns.h"

#include "lib/base/text.h"

/* A longer cell pushes the rest of its own row along, and not every row's. */
#define WIDEST_COLUMN 44

void columns_take(struct columns *table, char *cell)
{
	*APPEND(table->cells, table->cell_count) = cell;
}

void columns_add_count(struct columns *table, uint64_t count)
{
	columns_take(table, copy_text(GROUPED(count)));
}

void columns_add_percent(struct columns *table, uint64_t part, uint64_t whole)
{
	columns_take(table, whole ? format_text("%.1f%%", 100.0 * (double)part / (double)whole)
				  : copy_text("-"));
}

void columns_add_mean(struct columns *table, uint64_t sum, uint64_t count)
{
	columns_take(table,
		     count ? format_text("%.1f", (double)sum / (double)count) : copy_text("-"));
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void print_row(const struct columns *table, const size_t *widths, const char *const *cells,
		      FILE *out)
{
	int owed = 0;

	for (size_t i = 0; i < table->count; i++) {
		int padding = (int)(widths[i] - least(width_of(cells[i]), widths[i]));

		if (table->columns[i].hidden)
			continue;
		owed += 2 + (table->columns[i].left ? 0 : padding);
		if (*cells[i]) {
			fprintf(out, "%*s%s", owed, "", cells[i]);
			owed = 0;
		}
		owed += table->columns[i].left ? padding : 0;
	}
	fputc('\n', out);
}

void columns_print(struct columns *table, FILE *out)
{
	const char *titles[MAX_COLUMNS] = { 0 };
	size_t widths[MAX_COLUMNS] = { 0 };

	for (size_t i = 0; i < table->count; i++) {
		titles[i] = table->columns[i].title;
		widths[i] = width_of(titles[i]);
		for (size_t cell = i; cell < table->cell_count; cell += table->count)
			widths[i] =
				most(widths[i], least(width_of(table->cells[cell]), WIDEST_COLUMN));
	}

	print_row(table, widths, titles, out);
	for (size_t first = 0; first < table->cell_count; first += table->count)
		print_row(table, widths, (const char *const *)&table->cells[first], out);

	while (table->cell_count)
		free(table->cells[--table->cell_count]);
	free_pointer(&table->cells);
}
