/* SPDX-License-Identifier: BSD-2-Clause */
/* The HTML report: one file that needs no network, made of the built page and a profile's data. */
#include "lib/export/html.h"

#include "lib/advise/advice.h"
#include "lib/analysis/names.h"
#include "lib/annotate/annotation.h"
#include "lib/export/formats.h"
#include "lib/json/objects.h"
#include "lib/report/cells.h"
#include "lib/report/estimates.h"
#include "lib/report/report.h"
#include "lib/report/summary.h"
#include "lib/report/views.h"

/* These limits keep the page small enough to open at once. */
#define MAX_ANNOTATED 100
#define MAX_INSTRUCTIONS 40000
#define MAX_ROWS 500
#define MAX_DETAILS 8
#define FUNCTIONS_AS_TEXT 20

#define TEXT_MARKER "<!--TEXT-->"
#define DATA_MARKER "<!--DATA-->"

EMBED_TEXT(html_template, "page.html");

static size_t count_shown(const struct annotation *annotation)
{
	size_t count = 0;

	for (size_t i = 0; i < annotation->flow.instructions.count; i++)
		count += !annotation->folded[annotation->flow.counts[i].block];
	return count;
}

static void add_trip_texts(json *loops, const struct annotation *annotation)
{
	for (size_t i = 0; annotation->trip_counts && i < annotation->flow.loop_count; i++) {
		AUTO_FREE char *text = text_of_trip_counts(&annotation->trip_counts[i]);

		json_set_text(json_object_array_get_idx(loops, i), "trip_counts_text", text);
	}
}

static json *annotate_hottest(struct html_page *page, struct source_cache *cache)
{
	AUTO_DICT struct dict functions = hot_functions(page->code_index->profile);
	json *list = json_new_list();
	size_t instructions = 0;

	FOR_EACH(const struct hot_function, function, &functions) {
		AUTO_ANNOTATION struct annotation annotation = { 0 };
		json *object;

		if (page->annotated.count == MAX_ANNOTATED || instructions > MAX_INSTRUCTIONS)
			break;
		if (!function->location.symbol || (!function->self && !function->edges.count))
			continue;

		annotation = annotate(page->code_index, cache, function, false);
		instructions += count_shown(&annotation);
		object = json_append(list, json_of_annotation(&annotation));
		json_set(object, "name", json_take_text(name_function(&function->location)));
		json_set(object, "binary", json_take_text(name_binary(&function->location)));
		add_trip_texts(json_get(object, "loops"), &annotation);
		dict_add(&page->annotated, &function->key);
	}
	return list;
}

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

	row_resolve_lines(table, row);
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

	/* List the details, unless there is just one caller and the row shows it. */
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
		json_set_text(column, "meaning", field_in(page->code_index, field)->meaning);
		json_set_flag(column, "figure", field_is_figure(field));
		json_set_flag(column, "bar", field == FIELD_SHARE || field == FIELD_TARGET_SHARE);
	}

	list = json_set(object, "rows", json_new_list());
	for (size_t i = 0; i < table->shown; i++)
		json_append(list, json_of_table_row(page, table, i));
	return object;
}

/* The report's views as tables of text, with the numbers that they are sorted by. */
static json *html_tables(const struct html_page *page)
{
	struct report_settings settings = { .limit = MAX_ROWS,
					    .details = MAX_DETAILS,
					    .callers = 1 };
	struct report report = { .code_index = page->code_index, .settings = &settings };
	json *tables = json_new_list();

	for (enum report_view view = REPORT_ALL + 1; view < REPORT_VIEW_COUNT; view++) {
		AUTO_TABLE struct view_table table = { 0 };

		/* Skip the stacks and the call graph, which the flame graph shows. */
		if (view == REPORT_STACKS || view == REPORT_CALL_GRAPH ||
		    (view == REPORT_THREADS && !has_named_threads(report.code_index->profile)))
			continue;
		table = table_of(&report, report_view_in(page->code_index, view));
		if (table.shown)
			json_append(tables, json_of_table(page, &table, report_view_names[view]));
	}
	return tables;
}

/* Gives the text that the terminal would show, to free: the summary, and with `settings` a view. */
static char *text_of_report(const struct selection *selection, const struct code_index *code_index,
			    const struct report_settings *settings)
{
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	if (settings)
		report_write(selection, code_index, settings, out);
	else
		report_print_summary(selection, out);
	fclose(out);
	return must(text);
}

/* Gives the advice as the command's JSON has it, with headings and links to the functions' pages.
 */
static json *html_advice(const struct html_page *page, const struct advice *advice)
{
	AUTO_FREE char *remainder = advice_remainder(advice);
	json *object = json_of_advice(advice);

	json_set(object, "verdict", json_take_text(advice_verdict(advice)));
	json_set_text(object, "remainder", remainder);
	for (uint32_t i = 0; i < advice->findings.count; i++) {
		const struct finding *finding = dict_row(&advice->findings, i);
		struct location at =
			branch_locate(page->code_index->profile, finding->caller ?: finding->branch)
				.from;
		json *item = json_object_array_get_idx(json_get(object, "findings"), i);
		json *heading = json_set(item, "heading", json_new());

		json_set(heading, "text", json_take_text(finding_heading(advice, finding)));
		if (finding->layout)
			continue;
		html_link_function(page, heading, &at);
		json_set_hex(heading, "offset", at.offset);
	}
	return object;
}

static json *json_of_page(struct html_page *page, const struct selection *selection,
			  struct source_cache *cache)
{
	AUTO_LISTED struct dict processes = list_processes(selection->sum);
	const struct listed_process *first = processes.rows;
	uint32_t process_count = processes_count(&selection->sum->processes);
	json *data = json_of_selection(selection), *marks;

	if (process_count)
		json_set(data, "title", json_take_text(name_process(first->threads[0])));
	json_set_number(data, "process_count", process_count);
	json_set_flag(data, "of_fleet", selection->of_fleet);
	json_set(data, "summary",
		 json_take_text(text_of_report(selection, page->code_index, NULL)));
	json_set(data, "left_out",
		 json_of_omissions(page->code_index, ANNOTATION_WANTS | HAS_CALLERS));
	json_add_index_estimates(data, page->code_index);
	json_set_flag(data, "weighted", selection->sum->weight_unit);
	json_set_number(data, "thin_below", page->code_index->thin_below);

	marks = json_set(data, "marks", json_new_list());
	for (enum mark mark = MARK_THIN; mark <= MARK_INFERRED; mark <<= 1)
		json_append(marks, json_new_text(mark_meaning(mark)));

	json_set(data, "functions", annotate_hottest(page, cache));
	json_set(data, "tables", html_tables(page));
	json_set(data, "flame", html_flame(page));
	return data;
}

/* Writes text with "<" and "&" escaped, so that it cannot end its element or begin another. */
static void write_escaped(FILE *out, const char *text, const char *less_than, const char *ampersand)
{
	while (*text) {
		size_t plain = strcspn(text, "<&");

		fwrite(text, 1, plain, out);
		text += plain;
		if (*text)
			fputs(*text++ == '<' ? less_than : ampersand, out);
	}
}

static void write_page(FILE *out, const char *text, json *data)
{
	const char *text_at = strstr(html_template, TEXT_MARKER);
	const char *between = text_at + strlen(TEXT_MARKER);
	const char *data_at = strstr(between, DATA_MARKER);

	fwrite(html_template, 1, text_at - html_template, out);
	write_escaped(out, text, "&lt;", "&amp;");
	fwrite(between, 1, data_at - between, out);
	write_escaped(out, json_line(data), "\\u003c", "\\u0026");
	fputs(data_at + strlen(DATA_MARKER), out);
}

int export_html(const struct export_request *request)
{
	const struct selection *selection = request->selection;
	CLEANUP(source_cache_free) struct source_cache *cache = NULL;
	CLEANUP(code_index_free) struct code_index *code_index = NULL;
	struct html_page page = { .annotated = DICT_OF(struct { struct site key; }) };
	AUTO_FREE char *text = NULL;
	AUTO_JSON json *data = NULL;
	AUTO_ADVICE struct advice advice = { 0 };
	struct advice_settings settings;
	int r;

	r = source_cache_new(request->source_files, &cache);
	if (r < 0)
		return r;
	r = code_index_new(selection, request->symbols, false, &code_index);
	if (r < 0)
		return r;

	code_index_estimate(code_index);
	page.code_index = code_index;
	data = json_of_page(&page, selection, cache);
	options_reset((struct option_group[]){ { advice_options, &settings }, { 0 } });
	advice = advise(selection, code_index, cache, &settings);
	json_set(data, "advice", html_advice(&page, &advice));
	text = text_of_report(
		selection, code_index,
		&(struct report_settings){ .view = REPORT_FUNCTIONS, .limit = FUNCTIONS_AS_TEXT });
	write_page(request->out, text, data);
	dict_clear(&page.annotated);
	return 0;
}
