/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/top/view.h"

void top_view_clear(struct top_view *view)
{
	for (size_t i = 0; i < LEVEL_COUNT; i++)
		free(view->positions[i].name);
	buffer_clear(&view->data);
	free(view->table.rows);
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
	struct top_table *table = &view->table;
	struct cursor list;
	struct top_row row;

	table->parent = view->whole;
	table->weight = view->whole.figures[FIGURE_WEIGHT];
	for (enum level level = 0; level < table->level; level++)
		table->parent = find_child(&table->parent, view->positions[level].id);

	free_pointer(&view->text);
	free_pointer(&table->rows);
	table->count = 0;
	for (list = table->parent.children; top_row_take(&list, &row);)
		if (matches_search(&row, position->search))
			*APPEND(table->rows, table->count) = row;
	table->sort = position->sort;
	top_table_sort(table);

	position->chosen = min(position->chosen, max(table->count, 1) - 1);
	for (size_t i = 0; i < table->count && position->follows; i++)
		if (table->rows[i].id == position->id)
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

	if (!view->table.count)
		return;
	if (rows < 0)
		position->chosen -= min(position->chosen, -rows);
	else
		position->chosen = min(position->chosen + rows, view->table.count - 1);
	position->id = view->table.rows[position->chosen].id;
	position->follows = true;
}

void top_view_open(struct top_view *view)
{
	struct top_position *position = top_view_position(view);
	const struct top_row *row;

	if (!view->table.count || view->table.level + 1 == LEVEL_COUNT)
		return;

	top_view_move(view, 0);
	row = &view->table.rows[position->chosen];
	free(position->name);
	position->name = *row->texts[TEXT_KIND] ? xasprintf("%s (%s)", row->texts[TEXT_NAME],
							    row->texts[TEXT_KIND])
						: xstrdup(row->texts[TEXT_NAME]);
	view->table.level++;
	top_view_search(view, "");
}

void top_view_close(struct top_view *view)
{
	if (view->table.level > 0)
		view->table.level--;
	rebuild(view);
}

static void start_over(struct top_view *view)
{
	struct top_position *position = top_view_position(view);

	position->chosen = position->first = 0;
	position->follows = false;
	rebuild(view);
}

void top_view_sort(struct top_view *view)
{
	top_view_position(view)->sort = top_table_next_sort(&view->table);
	start_over(view);
}

void top_view_search(struct top_view *view, const char *text)
{
	fill_text(top_view_position(view)->search, TOP_SEARCH_SIZE, text);
	start_over(view);
}

char *const *top_view_lines(struct top_view *view, size_t width)
{
	char *rest;

	if (view->text && view->width == width)
		return view->lines;

	free(view->text);
	free(view->lines);
	view->width = width;
	rest = view->text = top_table_text(&view->table, width);
	view->lines = allocate(view->table.count + 1, sizeof(*view->lines));
	for (size_t i = 0; i <= view->table.count; i++)
		view->lines[i] = strsep(&rest, "\n");
	return view->lines;
}
