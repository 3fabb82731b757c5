/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/top/view.h"

#include "lib/analysis/code_index.h"
#include "lib/base/text.h"
#include "lib/report/columns.h"

#define BAR_CELLS 10
#define HALVES 2
#define SORT_MARK "▼"

enum form {
	FORM_SHARE, /* a share of the parent's figure */
	FORM_BAR,   /* a share as a bar, for the column that sorts */
	FORM_COUNT,
	FORM_RATE, /* a ratio to the row's own `whole`, as are the next two */
	FORM_LOAD,
	FORM_MEAN,
	FORM_TEXT,
};

struct top_column {
	struct column column;
	enum form form;
	int value; /* an enum figure, or for FORM_TEXT an enum top_text */
	enum figure whole;
	enum figure needs; /* the column is shown only if the parent has this figure */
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
#define ESTIMATES(rank)                                                                            \
	{ { "Est. share", .spare = (rank) }, FORM_SHARE,                                           \
	  FIGURE_ESTIMATED_MISSES,           FIGURE_ESTIMATED_MISSES,                              \
	  .needs = FIGURE_ESTIMATED_RUNS,    .sorts = true },                                      \
	{                                                                                          \
		{ "Est. missed", .spare = 1 }, FORM_RATE, FIGURE_ESTIMATED_MISSES,                 \
			FIGURE_ESTIMATED_RUNS, FIGURE_ESTIMATED_RUNS                               \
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
		ESTIMATES(5),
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
		ESTIMATES(5),
		{ { "Function", true, .narrowest = 24 }, FORM_TEXT, TEXT_NAME, .sorts = true },
		{ { "Binary", true, .spare = 4, .narrowest = 12 }, FORM_TEXT, TEXT_DETAIL },
	},
	[LEVEL_BRANCHES] = {
		{ { "Share" }, FORM_SHARE, FIGURE_BRANCHES, FIGURE_BRANCHES, .sorts = true },
		BAR,
		{ { "Count", .spare = 4 }, FORM_COUNT, FIGURE_BRANCHES },
		{ { "Taken" }, FORM_RATE, FIGURE_TAKEN, FIGURE_RUNS },
		MISSES(5),
		ESTIMATES(5),
		{ { "Cycles", .spare = 3 }, FORM_MEAN, FIGURE_CYCLES, FIGURE_TIMED, FIGURE_TIMED },
		{ { "Type", true, .spare = 6 }, FORM_TEXT, TEXT_KIND },
		{ { "From", true, .narrowest = 22 }, FORM_TEXT, TEXT_NAME, .sorts = true },
		{ { "To", true, .spare = 2, .narrowest = 22 }, FORM_TEXT, TEXT_DETAIL },
	},
};

static bool is_shown(const struct top_view *view, const struct top_column *column)
{
	return !column->needs || view->parent.figures[column->needs];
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

/* Draws a row's bar, padded to its full width so that the columns after it hold still. */
static char *draw_bar(const struct top_view *view, const struct top_row *row)
{
	static const char *const pieces[HALVES + 1] = { " ", BAR_HALF, BAR_WHOLE };
	const struct top_column *layout = layouts[view->level];
	size_t sort = view->positions[view->level].sort;
	const struct top_column *by = layout[sort].form == FORM_TEXT ? layout : &layout[sort];
	uint64_t whole = view->parent.figures[by->whole ? (int)by->whole : by->value];
	uint64_t left =
		(unsigned __int128)row->figures[by->value] * BAR_CELLS * HALVES / max(whole, 1);
	char *bar = allocate(BAR_CELLS + 1, strlen(BAR_WHOLE)), *end = bar;

	for (int i = 0; i < BAR_CELLS; i++) {
		end = stpcpy(end, pieces[row->id ? min(left, HALVES) : 0]);
		left -= min(left, HALVES);
	}
	return bar;
}

static char *cell_of(const struct top_view *view, const struct top_column *column,
		     const struct top_row *row)
{
	const struct top_row *owner = column->form == FORM_SHARE ? &view->parent : row;
	uint64_t whole = owner->figures[column->whole];
	double ratio = whole ? (double)row->figures[column->value] / (double)whole : 0;
	bool thin = column->form == FORM_RATE &&
		    whole < THIN_BELOW * view->whole.figures[FIGURE_WEIGHT];

	if (column->value == FIGURE_ESTIMATED_MISSES && column->form != FORM_TEXT) {
		whole = row->figures[FIGURE_ESTIMATED_RUNS] ? whole : 0;
		thin = row->figures[FIGURE_ESTIMATE_IS_THIN];
		/* All processes together are estimated anew, so they are not the sum of each. */
		ratio = column->form == FORM_SHARE && !row->id ? 1 : ratio;
	}

	switch (column->form) {
	case FORM_BAR:
		return draw_bar(view, row);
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

void top_view_clear(struct top_view *view)
{
	for (size_t i = 0; i < LEVEL_COUNT; i++)
		free(view->positions[i].name);
	buffer_clear(&view->data);
	free(view->rows);
	free(view->text);
	free(view->lines);
}

/* Finds a child by its id. One that has no recent sample is gone, and gives an empty row. */
static struct top_row find_child(const struct top_row *parent, uint64_t id)
{
	struct cursor list = parent->children;
	struct top_row row;

	while (top_row_take(&list, &row))
		if (row.id == id)
			return row;
	return (struct top_row){ 0 };
}

static bool matches_search(const struct top_row *row, const char *text)
{
	for (size_t i = 0; i < TEXT_COUNT; i++)
		if (strcasestr(row->texts[i], text))
			return true;
	return false;
}

static void rebuild(struct top_view *view)
{
	struct top_position *position = top_view_position(view);
	struct cursor list;
	struct top_row row;

	view->parent = view->whole;
	for (enum level level = 0; level < view->level; level++)
		view->parent = find_child(&view->parent, view->positions[level].id);

	free_pointer(&view->text);
	free_pointer(&view->rows);
	view->count = 0;
	for (list = view->parent.children; top_row_take(&list, &row);)
		if (matches_search(&row, position->search))
			*APPEND(view->rows, view->count) = row;
	if (view->count)
		qsort_r(view->rows, view->count, sizeof(*view->rows), compare_rows,
			(void *)&layouts[view->level][position->sort]);

	position->chosen = min(position->chosen, max(view->count, 1) - 1);
	for (size_t i = 0; i < view->count && position->follows; i++)
		if (view->rows[i].id == position->id)
			position->chosen = i;
}

void top_view_replace(struct top_view *view, struct buffer *data)
{
	struct cursor all = cursor_over(data->data, data->size);

	buffer_clear(&view->data);
	view->data = *data;
	*data = (struct buffer){ 0 };
	top_row_take(&all, &view->whole);
	rebuild(view);
}

void top_view_move(struct top_view *view, long rows)
{
	struct top_position *position = top_view_position(view);

	if (!view->count)
		return;
	if (rows < 0)
		position->chosen -= min(position->chosen, -rows);
	else
		position->chosen = min(position->chosen + rows, view->count - 1);
	position->id = view->rows[position->chosen].id;
	position->follows = true;
}

void top_view_open(struct top_view *view)
{
	struct top_position *position = top_view_position(view);
	const struct top_row *row;

	if (!view->count || view->level + 1 == LEVEL_COUNT)
		return;

	top_view_move(view, 0);
	row = &view->rows[position->chosen];
	free(position->name);
	position->name = *row->texts[TEXT_KIND] ? xasprintf("%s (%s)", row->texts[TEXT_NAME],
							    row->texts[TEXT_KIND])
						: xstrdup(row->texts[TEXT_NAME]);
	view->level++;
	top_view_search(view, "");
}

void top_view_close(struct top_view *view)
{
	if (view->level > 0)
		view->level--;
	rebuild(view);
}

static void start_over(struct top_view *view)
{
	struct top_position *position = top_view_position(view);

	position->chosen = position->first = 0;
	position->follows = false;
	rebuild(view);
}

/* Sorts by the next column that this profile can be sorted by. */
void top_view_sort(struct top_view *view)
{
	const struct top_column *layout = layouts[view->level];
	size_t next = top_view_position(view)->sort + 1;

	while (layout[next].column.title && !(layout[next].sorts && is_shown(view, &layout[next])))
		next++;
	top_view_position(view)->sort = layout[next].column.title ? next : 0;
	start_over(view);
}

void top_view_search(struct top_view *view, const char *text)
{
	fill_text(top_view_position(view)->search, TOP_SEARCH_SIZE, text);
	start_over(view);
}

/* Gives the list as text to free: the titles, and then a line for each row. */
static char *text_of_list(const struct top_view *view)
{
	const struct top_column *layout = layouts[view->level];
	size_t sort = view->positions[view->level].sort, size;
	AUTO_FREE char *marked = xasprintf(SORT_MARK "%s", layout[sort].column.title);
	struct column columns[MAX_COLUMNS];
	struct columns lines = { .columns = columns, .width = view->width };
	char *text = NULL;
	FILE *out = must(open_memstream(&text, &size));

	for (; layout[lines.count].column.title; lines.count++) {
		columns[lines.count] = layout[lines.count].column;
		columns[lines.count].hidden = !is_shown(view, &layout[lines.count]);
	}
	columns[sort].title = marked;
	columns[sort].spare = 0;

	for (size_t i = 0; i < view->count; i++)
		for (size_t j = 0; j < lines.count; j++)
			columns_take(&lines, cell_of(view, &layout[j], &view->rows[i]));
	columns_print(&lines, out);
	fclose(out);
	return must(text);
}

char *const *top_view_lines(struct top_view *view, size_t width)
{
	char *rest;

	if (view->text && view->width == width)
		return view->lines;

	free(view->text);
	free(view->lines);
	view->width = width;
	rest = view->text = text_of_list(view);
	view->lines = allocate(view->count + 1, sizeof(*view->lines));
	for (size_t i = 0; i <= view->count; i++)
		view->lines[i] = strsep(&rest, "\n");
	return view->lines;
}
