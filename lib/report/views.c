/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/report/views.h"

#include "lib/analysis/names.h"
#include "lib/base/text.h"

#define TRIFLING_SHARE 0.005

/* Thinly sampled figures rank after the others, or a rate of one in one would top any ranking. */
enum standing {
	STANDING_SOLID,
	STANDING_THIN,
	STANDING_UNKNOWN,
};

struct ranked {
	uint32_t item;
	enum standing standing;
	double value;
};

bool view_has_field(const struct view_spec *view, enum field field)
{
	for (const struct view_column *column = view->columns; column->field; column++)
		if (column->field == field)
			return true;
	return false;
}

static bool name_matches(const struct location *location, const char *text)
{
	AUTO_FREE char *name = name_function(location);
	AUTO_FREE char *brief = brief_function(location);

	return strcasestr(name, text) || strcasestr(brief, text) ||
	       (location->symbol && streq(location->symbol->name, text));
}

bool binary_matches(const struct location *location, const char *text)
{
	AUTO_FREE char *name = name_binary(location);

	return strcasestr(name, text) || (location->binary && streq(location->binary->path, text));
}

/* A filter by name. Making a name is slow, so each function is judged only once. */
struct name_filter {
	const char *text;
	bool (*matches)(const struct location *location, const char *text);
	struct dict verdicts;
};

struct verdict {
	struct site key; /* of a function */
	bool known, matches;
};

static bool location_matches(const struct profile *profile, const struct location *location,
			     struct name_filter *filter)
{
	struct site function = site_of_function(profile, location);
	struct verdict *verdict = dict_put(&filter->verdicts, &function);

	if (!verdict->known)
		*verdict =
			(struct verdict){ function, true, filter->matches(location, filter->text) };
	return verdict->matches;
}

/* Whether either end of the row matches, or any frame of its stack. An empty text matches all. */
static bool row_matches(const struct profile *profile, const struct row *row,
			struct name_filter *filter)
{
	const struct cell *stack = &row->cells[FIELD_FRAMES];

	if (!*filter->text)
		return true;

	for (enum field field = FIELD_FUNCTION; field <= FIELD_AT; field++)
		if (row->cells[field].filled &&
		    location_matches(profile, &row->cells[field].location, filter))
			return true;
	CHAIN_FOR_EACH(link, stack->process, stack->filled ? stack->number : NO_ROW) {
		struct location location = profile_locate(profile, stack->process, link->place);

		if (location_matches(profile, &location, filter))
			return true;
	}
	return false;
}

static uint64_t times_seen(const struct row *row)
{
	uint64_t count = cell_raw_count(&row->cells[FIELD_COUNT]);

	if (!count)
		count = cell_raw_count(&row->cells[FIELD_ITERATIONS]);
	return count ?: row->cells[FIELD_SAMPLES].part;
}

static const char *const filter_names[] = { "--binary", "--function", "--min-count" };

/* How many of the filters in filter_names the row passes, in their order. */
static size_t filters_passed(const struct view_table *table, const struct row *row,
			     struct name_filter *binary, struct name_filter *function)
{
	if (!row_matches(table->code_index->profile, row, binary))
		return 0;
	if (!row_matches(table->code_index->profile, row, function))
		return 1;
	return times_seen(row) < table->report->settings->min_count ? 2 : 3;
}

static struct ranked rank(uint32_t item, const struct cell *cell, bool reverse)
{
	if (!cell_has_value(cell))
		return (struct ranked){ item, STANDING_UNKNOWN };
	return (struct ranked){ item, cell->marks & MARK_THIN ? STANDING_THIN : STANDING_SOLID,
				reverse ? cell_value(cell) : -cell_value(cell) };
}

static int ranked_order(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return compare_numbers(a->standing, b->standing) ?: (a->value > b->value) - (a->value < b->value)
							   ?: compare_numbers(a->item, b->item);
}

static void describe(const struct view_table *table, uint32_t item, struct row *row)
{
	*row = (struct row){ 0 };
	table->view->describe(table, dict_row(&table->items, item), row);
}

static enum field sort_field(const struct view_table *table)
{
	const struct report_settings *settings = table->report->settings;

	if (view_has_field(table->view, settings->sort))
		return settings->sort;
	return settings->reverse ? table->view->columns[0].field : NO_FIELD;
}

static void select_rows(struct view_table *table)
{
	const struct report_settings *settings = table->report->settings;
	enum field sort = sort_field(table);
	bool inspect = sort || *settings->binary || *settings->function || settings->min_count;
	struct name_filter binary = { settings->binary, binary_matches, DICT_OF(struct verdict) };
	struct name_filter function = { settings->function, name_matches, DICT_OF(struct verdict) };
	size_t furthest = 0, kept = 0;
	struct row row = { 0 };

	for (uint32_t i = 0; i < table->items.count; i++) {
		size_t passed;

		if (inspect)
			describe(table, i, &row);
		passed = filters_passed(table, &row, &binary, &function);
		furthest = max(furthest, passed);
		if (passed < LENGTH(filter_names))
			continue;
		if (sort || table->matched < settings->limit)
			*APPEND(table->rows, kept) = rank(i, &row.cells[sort], settings->reverse);
		table->matched++;
	}
	dict_clear(&binary.verdicts);
	dict_clear(&function.verdicts);
	if (sort)
		sort_array(table->rows, table->matched, sizeof(*table->rows), ranked_order);
	if (table->items.count && furthest < LENGTH(filter_names))
		table->emptied_by = filter_names[furthest];
	table->shown = min(table->matched, settings->limit);
}

/* A small share that is well sampled is no trifle: a large program may have no larger. */
static bool is_trifle(const struct row *row)
{
	const struct cell *share = &row->cells[FIELD_TOTAL_SHARE];

	if (!share->filled)
		share = &row->cells[FIELD_SHARE];
	return cell_has_value(share) && cell_value(share) < TRIFLING_SHARE &&
	       (share->marks & MARK_THIN || !share->part);
}

static void drop_trifles(struct view_table *table)
{
	struct row row;

	for (; table->shown > 1; table->shown--) {
		table_row(table, table->shown - 1, &row);
		if (!is_trifle(&row))
			return;
	}
}

static void choose_columns(struct view_table *table)
{
	const struct code_index *code_index = table->code_index;
	struct counter_names counters =
		sampling_config_counters(&code_index->profile->window.sampling_config);

	for (const struct view_column *column = table->view->columns; column->field; column++) {
		const char *title = column->title ?: field_in(code_index, column->field)->title;

		if (column->field >= FIELD_COUNTER && column->field <= FIELD_LAST_COUNTER)
			title = counters.items[column->field - FIELD_COUNTER];
		if (*title && code_index_has(code_index, fields[column->field].needs))
			table->columns[table->column_count++] =
				(struct view_column){ column->field, column->spare,
						      text_printable(title) };
	}
}

struct view_table table_of(const struct report *report, const struct view_spec *view)
{
	struct view_table table = { report, report->code_index, view };

	if (code_index_has(report->code_index, view->needs))
		view->find(&table);
	select_rows(&table);
	if (report->settings->without_trifles)
		drop_trifles(&table);
	if (table.shown && view->complete)
		view->complete(&table);
	choose_columns(&table);
	return table;
}

void table_clear(struct view_table *table)
{
	dict_clear(&table->items);
	dict_clear(&table->callers);
	free(table->rows);
	for (size_t i = 0; i < table->column_count; i++)
		free((char *)table->columns[i].title);
}

const void *table_item(const struct view_table *table, size_t index)
{
	return dict_row(&table->items, table->rows[index].item);
}

void table_row(const struct view_table *table, size_t index, struct row *row)
{
	describe(table, table->rows[index].item, row);
}

struct row *details_add(struct details *details)
{
	return details->found++ < details->limit ? APPEND(details->rows, details->count) : NULL;
}

struct details table_details(const struct view_table *table, size_t index)
{
	struct details details = { .limit = table->report->settings->details };

	if (table->view->divide)
		table->view->divide(table, table_item(table, index), &details);
	return details;
}
