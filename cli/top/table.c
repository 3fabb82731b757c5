/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/top/table.h"

#include "lib/analysis/code_index.h"
#include "lib/base/text.h"
#include "lib/report/columns.h"

#define BAR_CELLS 10
#define HALVES 2
#define SORT_MARK "▼"

enum form {
	FORM_SHARE, /* of the parent's figure */
	FORM_BAR,   /* a share as a bar, for the column that sorts */
	FORM_COUNT,
	FORM_RATE, /* of the row's own `whole`, as are the next two */
	FORM_LOAD,
	FORM_MEAN,
	FORM_TEXT,
};

struct top_column {
	struct column column;
	enum form form;
	int value; /* an enum figure, or for FORM_TEXT an enum top_text */
	enum figure whole;
	enum figure needs; /* it is shown if the parent has this */
	bool sorts;
};

#define BAR                                                                                        \
	{                                                                                          \
		{ "", true, .spare = 9, .narrowest = BAR_CELLS }, FORM_BAR                         \
	}
#define MISSES(rank)                                                                               \
	{ { "Misses", .spare = (rank) },                                                           \
	  FORM_COUNT,                                                                              \
	  FIGURE_MISPREDICTED,                                                                     \
	  .needs = FIGURE_JUDGED,                                                                  \
	  .sorts = true },                                                                         \
	{                                                                                          \
		{ "Missed", .spare = 1 }, FORM_RATE, FIGURE_MISPREDICTED, FIGURE_JUDGED,           \
			FIGURE_JUDGED                                                              \
	}

/* The columns of each level. Each list ends with a column that has no title. */
static const struct top_column layouts[LEVEL_COUNT][MAX_COLUMNS] = {
	[LEVEL_PROCESSES] = {
		{ { "Share" }, FORM_SHARE, FIGURE_SAMPLES, FIGURE_SAMPLES, .sorts = true },
		BAR,
		{ { "CPU", .spare = 2 }, FORM_LOAD, FIGURE_CPU_TIME, FIGURE_DURATION, FIGURE_CPU_TIME },
		{ { "Samples", .spare = 6 }, FORM_COUNT, FIGURE_SAMPLES },
		{ { "Branches", .spare = 3 }, FORM_COUNT, FIGURE_BRANCHES, .needs = FIGURE_BRANCHES,
		  .sorts = true },
		MISSES(5),
		{ { "PID" }, FORM_TEXT, TEXT_KIND },
		{ { "Command", true }, FORM_TEXT, TEXT_NAME, .sorts = true },
		{ { "Unit", true, .spare = 4 }, FORM_TEXT, TEXT_DETAIL },
	},
	[LEVEL_FUNCTIONS] = {
		{ { "Self" }, FORM_SHARE, FIGURE_SAMPLES, FIGURE_SAMPLES, .sorts = true },
		BAR,
		{ { "Total", .spare = 2 }, FORM_SHARE, FIGURE_WITH_CALLEES, FIGURE_SAMPLES,
		  .sorts = true },
		{ { "Branches", .spare = 3 }, FORM_SHARE, FIGURE_BRANCHES, FIGURE_BRANCHES,
		  .needs = FIGURE_BRANCHES, .sorts = true },
		MISSES(5),
		{ { "Function", true, .narrowest = 24 }, FORM_TEXT, TEXT_NAME, .sorts = true },
		{ { "Binary", true, .spare = 4, .narrowest = 12 }, FORM_TEXT, TEXT_DETAIL },
	},
	[LEVEL_BRANCHES] = {
		{ { "Share" }, FORM_SHARE, FIGURE_BRANCHES, FIGURE_BRANCHES, .sorts = true },
		BAR,
		{ { "Count", .spare = 4 }, FORM_COUNT, FIGURE_BRANCHES },
		{ { "Taken" }, FORM_RATE, FIGURE_TAKEN, FIGURE_RUNS },
		MISSES(5),
		{ { "Cycles", .spare = 3 }, FORM_MEAN, FIGURE_CYCLES, FIGURE_TIMED, FIGURE_TIMED },
		{ { "Type", true, .spare = 6 }, FORM_TEXT, TEXT_KIND },
		{ { "From", true, .narrowest = 22 }, FORM_TEXT, TEXT_NAME, .sorts = true },
		{ { "To", true, .spare = 2, .narrowest = 22 }, FORM_TEXT, TEXT_DETAIL },
	},
};

static bool is_shown(const struct top_table *table, const struct top_column *column)
{
	return !column->needs || table->parent.figures[column->needs];
}

size_t top_table_next_sort(const struct top_table *table)
{
	const struct top_column *layout = layouts[table->level];

	for (size_t i = table->sort + 1; layout[i].column.title; i++)
		if (layout[i].sorts && is_shown(table, &layout[i]))
			return i;
	return 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_column *by = context;
	const struct top_row *a = left, *b = right;

	if (!a->id || !b->id)
		return compare_numbers(a->id, b->id);
	if (by->form != FORM_TEXT && a->figures[by->value] != b->figures[by->value])
		return compare_numbers(b->figures[by->value], a->figures[by->value]);
	if (by->form != FORM_TEXT && a->figures[FIGURE_BRANCHES] != b->figures[FIGURE_BRANCHES])
		return compare_numbers(b->figures[FIGURE_BRANCHES], a->figures[FIGURE_BRANCHES]);

	/* Offsets are compared as numbers, so that +0x9 comes before +0x10. */
	if (*a->texts[TEXT_NAME] == '+' && *b->texts[TEXT_NAME] == '+')
		return compare_numbers(strtoull(a->texts[TEXT_NAME], NULL, 16),
				       strtoull(b->texts[TEXT_NAME], NULL, 16))
			       ?: compare_numbers(a->id, b->id);
	return strcmp(a->texts[TEXT_NAME], b->texts[TEXT_NAME]) ?: compare_numbers(a->id, b->id);
}

void top_table_sort(struct top_table *table)
{
	if (table->count)
		qsort_r(table->rows, table->count, sizeof(*table->rows), compare_rows,
			(void *)&layouts[table->level][table->sort]);
}

/* Draws a row's bar, padded to its full width so that the columns after it hold still. */
static char *draw_bar(const struct top_table *table, const struct top_row *row)
{
	static const char *const pieces[HALVES + 1] = { " ", BAR_HALF, BAR_WHOLE };
	const struct top_column *layout = layouts[table->level];
	const struct top_column *by =
		layout[table->sort].form == FORM_TEXT ? layout : &layout[table->sort];
	uint64_t whole = table->parent.figures[by->whole ? (int)by->whole : by->value];
	uint64_t left =
		(unsigned __int128)row->figures[by->value] * BAR_CELLS * HALVES / max(whole, 1);
	char *bar = allocate(BAR_CELLS + 1, strlen(BAR_WHOLE)), *end = bar;

	for (int i = 0; i < BAR_CELLS; i++) {
		end = stpcpy(end, pieces[row->id ? min(left, HALVES) : 0]);
		left -= min(left, HALVES);
	}
	return bar;
}

static char *cell_of(const struct top_table *table, const struct top_column *column,
		     const struct top_row *row)
{
	const struct top_row *owner = column->form == FORM_SHARE ? &table->parent : row;
	uint64_t whole = owner->figures[column->whole];
	double ratio = whole ? (double)row->figures[column->value] / (double)whole : 0;
	bool thin = column->form == FORM_RATE && whole < THIN_BELOW * table->weight;

	switch (column->form) {
	case FORM_BAR:
		return draw_bar(table, row);
	case FORM_TEXT:
		return xstrdup(row->texts[column->value]);
	case FORM_COUNT:
		return xstrdup(GROUPED(row->figures[column->value]));
	case FORM_MEAN:
		return whole ? xasprintf("%.1f", ratio) : xstrdup("");
	default:
		if (!whole || (column->value == FIGURE_BRANCHES && row->figures[FIGURE_UNSEEN]))
			return xstrdup("");
		return xasprintf("%s%.1f%%", thin ? "~" : "", 100 * ratio);
	}
}

char *top_table_text(const struct top_table *table, size_t width)
{
	const struct top_column *layout = layouts[table->level];
	AUTO_FREE char *marked = xasprintf(SORT_MARK "%s", layout[table->sort].column.title);
	struct column columns[MAX_COLUMNS];
	struct columns lines = { .columns = columns, .width = width };
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (; layout[lines.count].column.title; lines.count++) {
		columns[lines.count] = layout[lines.count].column;
		columns[lines.count].hidden = !is_shown(table, &layout[lines.count]);
	}
	columns[table->sort].title = marked;
	columns[table->sort].spare = 0;

	for (size_t i = 0; i < table->count; i++)
		for (size_t j = 0; j < lines.count; j++)
			columns_take(&lines, cell_of(table, &layout[j], &table->rows[i]));
	columns_print(&lines, out);
	fclose(out);
	return must(text);
}
