/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's views as tables of text, with the numbers that they are sorted by. */
#include "lib/export/html.h"
#include "lib/report/cells.h"
#include "lib/report/report.h"
#include "lib/report/views.h"

#define MAX_ROWS 500
#define MAX_DETAILS 8

static json *json_of_cell(const struct html_page *page, enum field field, const struct cell *cell)
{
	enum cell_type type = fields[field].type;
	json *object = json_new();

	json_set(object, "text", json_take_text(cell_text(page->code_index, field, cell)));
	json_set_flag(object, "thin", cell->marks & MARK_THIN);
	if (field_is_figure(field) && cell_has_value(cell))
		json_set(object, "value", json_of_figure(field, cell));
	if (cell->filled && (type == CELL_FUNCTION || type == CELL_LOCATION))
		html_link_function(page, object, &cell->location);
	if (type == CELL_LOCATION && json_get(object, "function"))
		json_set_hex(object, "offset", cell->location.offset);
	return object;
}

static json *json_of_cells(const struct html_page *page, const struct view_table *table,
			   const struct row *row)
{
	json *cells = json_new_list();

	for (size_t i = 0; i < table->column_count; i++) {
		enum field field = table->columns[i].field;

		json_append(cells, json_of_cell(page, field, &row->cells[field]));
	}
	return cells;
}

static json *json_of_table_row(const struct html_page *page, const struct view_table *table,
			       size_t index)
{
	struct details details = table_details(table, index);
	json *object = json_new(), *parts;
	struct row row;

	table_row(table, index, &row);
	json_set(object, "cells", json_of_cells(page, table, &row));

	/* An only caller is in the row already. */
	if (details.found > 1 || (details.found && !row.cells[FIELD_CALLERS].filled)) {
		parts = json_set(object, "details", json_new_list());
		for (size_t i = 0; i < details.count; i++)
			json_append(parts, json_of_cells(page, table, &details.rows[i]));
		json_set_nonzero(object, "more", details.found - details.count);
	}
	free(details.rows);
	return object;
}

static json *json_of_table(const struct html_page *page, const struct view_table *table,
			   const char *name)
{
	json *object = json_new(), *list;

	json_set_text(object, "name", name);
	json_set_text(object, "title", table->view->title);
	json_set_number(object, "matched", table->matched);

	list = json_set(object, "columns", json_new_list());
	for (size_t i = 0; i < table->column_count; i++) {
		enum field field = table->columns[i].field;
		json *column = json_append(list, json_new());

		json_set_text(column, "title", table->columns[i].title);
		json_set_text(column, "meaning", fields[field].meaning);
		json_set_flag(column, "figure", field_is_figure(field));
		json_set_flag(column, "bar", field == FIELD_SHARE || field == FIELD_TARGET_SHARE);
	}

	list = json_set(object, "rows", json_new_list());
	for (size_t i = 0; i < table->shown; i++)
		json_append(list, json_of_table_row(page, table, i));
	return object;
}

json *html_tables(const struct html_page *page)
{
	struct report_settings settings = { .limit = MAX_ROWS,
					    .details = MAX_DETAILS,
					    .callers = 1 };
	struct report report = { .code_index = page->code_index, .settings = &settings };
	json *tables = json_new_list();

	for (enum report_view view = REPORT_ALL + 1; view < REPORT_VIEW_COUNT; view++) {
		AUTO_TABLE struct view_table table = { 0 };

		/* The flame graph shows the stacks. */
		if (view == REPORT_STACKS)
			continue;
		table = table_of(&report, report_views[view]);
		if (table.shown)
			json_append(tables, json_of_table(page, &table, report_view_names[view]));
	}
	dict_clear(&report.callers);
	return tables;
}
