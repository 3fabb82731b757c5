/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/columns.h"

#include "lib/base/text.h"

/* With no width to fit, a cell wider than this pushes only the rest of its own row along. */
#define WIDEST_COLUMN 44
#define USUAL_NARROWEST 16
#define GAP 2

struct column_cell {
	char *text;
	enum style style;
	bool is_line; /* the cell is the only one in its row that has text */
};

struct layout {
	size_t room;                /* 0 for no limit */
	size_t widths[MAX_COLUMNS]; /* 0 for a column that is not shown */
	bool given_up[MAX_COLUMNS];
};

void columns_take(struct columns *table, char *cell)
{
	enum style style = table->columns[table->cell_count % table->count].style;

	*APPEND(table->cells, table->cell_count) = (struct column_cell){ cell, style };
}

void columns_add_count(struct columns *table, uint64_t count)
{
	columns_take(table, xstrdup(GROUPED(count)));
}

void columns_add_percent(struct columns *table, uint64_t part, uint64_t whole)
{
	columns_take(table, whole ? xasprintf("%.1f%%", 100.0 * (double)part / (double)whole)
				  : xstrdup("-"));
}

void columns_style(struct columns *table, enum style style)
{
	table->cells[table->cell_count - 1].style = style;
}

void columns_take_line(struct columns *table, size_t column, enum style style, char *line)
{
	for (size_t i = 0; i < table->count; i++)
		*APPEND(table->cells, table->cell_count) =
			(struct column_cell){ i == column ? line : xstrdup(""), style, true };
}

static size_t natural_width(const struct columns *table, size_t column, size_t widest)
{
	size_t width = 0;

	if (table->columns[column].hidden)
		return 0;
	for (size_t i = column; i < table->cell_count; i += table->count)
		if (!table->cells[i].is_line)
			width = max(width, min(text_width(table->cells[i].text), widest));
	return width || !table->cell_count ? max(width, text_width(table->columns[column].title))
					   : 0;
}

static size_t narrowest_width(const struct column *column, size_t width)
{
	return column->left ? min(width, column->narrowest ?: USUAL_NARROWEST) : width;
}

static size_t total_width(const struct columns *table, const struct layout *layout, bool narrowest)
{
	size_t total = 0;

	for (size_t i = 0; i < table->count; i++)
		if (layout->widths[i])
			total += GAP +
				 (narrowest ? narrowest_width(&table->columns[i], layout->widths[i])
					    : layout->widths[i]);
	return total;
}

static bool give_up_column(const struct columns *table, struct layout *layout)
{
	size_t chosen = 0, highest = 0;

	for (size_t i = 0; i < table->count; i++) {
		if (layout->widths[i] && table->columns[i].spare > highest) {
			highest = table->columns[i].spare;
			chosen = i;
		}
	}
	if (highest) {
		layout->widths[chosen] = 0;
		layout->given_up[chosen] = true;
	}
	return highest;
}

/* Narrows by one the text column that is widest for its `narrowest`, if any can spare it. */
static bool narrow_column(const struct columns *table, struct layout *layout)
{
	size_t chosen = 0, highest = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = &table->columns[i];
		size_t ease = layout->widths[i] * 1000 / (column->narrowest ?: USUAL_NARROWEST);

		if (column->left && layout->widths[i] > USUAL_NARROWEST / 2 && ease > highest) {
			highest = ease;
			chosen = i;
		}
	}
	layout->widths[chosen] -= highest > 0;
	return highest;
}

static struct layout lay_out(const struct columns *table, size_t room)
{
	struct layout layout = { .room = room };

	for (size_t i = 0; i < table->count; i++)
		layout.widths[i] = natural_width(table, i, room ? max(room, 32) : WIDEST_COLUMN);
	while (room && total_width(table, &layout, true) > room && give_up_column(table, &layout))
		;
	while (room && total_width(table, &layout, false) > room && narrow_column(table, &layout))
		;
	return layout;
}

static void print_line(const struct columns *table, const struct layout *layout,
		       const struct column_cell *cells, FILE *out)
{
	AUTO_FREE char *text = NULL;
	size_t indent = GAP, i = 0;

	for (; i < table->count && !*cells[i].text; i++)
		indent += layout->widths[i] ? layout->widths[i] + GAP : 0;
	if (i < table->count) {
		text = text_fit(cells[i].text,
				layout->room > indent ? layout->room - indent : SIZE_MAX, 0);
		fprintf(out, "%*s", (int)indent, "");
		print_styled(out, cells[i].style, text);
	}
	fputc('\n', out);
}

/*
 * How much of a name's end must survive a cut. A name with scopes says most at its end, and one
 * such as "libz.so.1@0x4a00" by its address. An indented name has words before it, which stay.
 */
static size_t tail_of_name(const char *name, size_t width)
{
	const char *address = strstr(name, "@0x");

	if (address)
		return text_width(address);
	if (strstr(name, "::") || strchr(name, '/'))
		return *name == ' ' ? width / 2 : width;
	return min(width / 2, 10);
}

static void print_row(const struct columns *table, const struct layout *layout,
		      const struct column_cell *cells, FILE *out)
{
	size_t owed = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = &table->columns[i];
		size_t width = layout->widths[i], padding;
		AUTO_FREE char *text = NULL;

		if (!width)
			continue;
		text = text_fit(cells[i].text, layout->room ? width : SIZE_MAX,
				column->cut_end ? 0 : tail_of_name(cells[i].text, width));
		padding = width - min(text_width(text), width);
		owed += GAP + (column->left ? 0 : padding);
		if (*text) {
			fprintf(out, "%*s", (int)owed, "");
			print_styled(out, cells[i].style, text);
			owed = 0;
		}
		owed += column->left ? padding : 0;
	}
	fputc('\n', out);
}

static void print_given_up(const struct columns *table, const struct layout *layout, FILE *out)
{
	AUTO_FREE char *note = NULL;

	for (size_t i = 0; i < table->count; i++)
		if (layout->given_up[i])
			text_extend(&note, ", ",
				    xasprintf("%s%s", note ? "" : "No room for: ",
					      table->columns[i].title));
	if (note)
		print_wrapped(out, layout->room, STYLE_FAINT, note);
}

void columns_print(struct columns *table, FILE *out)
{
	struct layout layout = lay_out(table, table->width ?: terminal_width(out));
	struct column_cell titles[MAX_COLUMNS];

	for (size_t i = 0; i < table->count; i++)
		titles[i] = (struct column_cell){ (char *)table->columns[i].title, STYLE_BOLD };
	print_row(table, &layout, titles, out);

	for (size_t first = 0; first < table->cell_count; first += table->count) {
		if (table->cells[first].is_line)
			print_line(table, &layout, &table->cells[first], out);
		else
			print_row(table, &layout, &table->cells[first], out);
	}
	print_given_up(table, &layout, out);

	while (table->cell_count)
		free(table->cells[--table->cell_count].text);
	free_pointer(&table->cells);
}
