/* SPDX-License-Identifier: BSD-2-Clause */
#include "cli/top/screen.h"

#include <curses.h>
#include <locale.h>
#include <term.h>

#include "lib/base/text.h"
#include "lib/report/terminal.h"

/* term.h defines a macro for each terminal capability, and some clash with names here. */
#undef lines

#define KEY_ESCAPE 0x1b
#define KEY_RUBOUT 0x7f
#define KEY_CONTROL(letter) ((letter) - '@')
#define ESCAPE_MILLISECONDS 50
#define FAR INT32_MAX

enum screen_line {
	LINE_TITLE,
	LINE_TOTALS,
	LINE_PATH,
	LINE_HEADINGS,
	LINE_FIRST_ROW,
};

enum colour {
	COLOUR_BAR = 1,
	COLOUR_ACCENT,
	COLOUR_WARNING,
};

static const char *const level_names[LEVEL_COUNT] = { "processes", "functions", "branches" };

static bool can_move_cursor(void)
{
	bool can;
	int error;

	if (setupterm(NULL, STDOUT_FILENO, &error) != OK)
		return false;
	can = tigetstr("cup") != NULL;
	del_curterm(cur_term);
	return can;
}

int top_screen_open(struct top_screen *screen)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(-ENOTTY, "top needs a terminal; 'brprof report' prints the same");

	/* Names are UTF-8, whatever the user's locale is. */
	setlocale(LC_CTYPE, "C.UTF-8");
	screen->terminal = can_move_cursor() ? newterm(NULL, stdout, stdin) : NULL;
	if (!screen->terminal)
		return fail(-ENOTTY, "top cannot draw on a terminal of the type '%s'; check TERM",
			    getenv("TERM") ?: "");

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_MILLISECONDS);
	if (terminal_has_colour(stdout) && start_color() == OK && use_default_colors() == OK) {
		init_pair(COLOUR_BAR, COLOR_BLACK, COLOR_CYAN);
		init_pair(COLOUR_ACCENT, COLOR_CYAN, -1);
		init_pair(COLOUR_WARNING, COLOR_YELLOW, -1);
	}
	return 0;
}

void top_screen_close(struct top_screen *screen)
{
	if (!screen->terminal)
		return;
	endwin();
	delscreen(TAKE(screen->terminal));
}

static attr_t colour(enum colour pair)
{
	if (COLOR_PAIRS > 0)
		return COLOR_PAIR(pair);
	return pair == COLOUR_BAR ? A_REVERSE : A_NORMAL;
}

/* Writes what fits before the column `end`, and gives the column after it. */
static int put(int line, int column, int end, attr_t look, const char *text)
{
	AUTO_FREE char *fitting = text_fit(text, end > column ? end - column : 0, 0);

	attrset(look);
	mvaddstr(line, column, fitting);
	return column + (int)text_width(fitting);
}

/* Writes text at the right edge, and gives the column before which other text must end. */
static int put_right(int line, attr_t look, const char *text)
{
	int column = COLS - 1 - (int)text_width(text);

	if (column < COLS / 3)
		return COLS;
	put(line, column, COLS, look, text);
	return column - 1;
}

static void put_band(int line, attr_t look, const char *text)
{
	put(line, 0, COLS, look, text);
	mvchgat(line, 0, -1, look & ~A_COLOR, PAIR_NUMBER(look), NULL);
}

static void put_row(int line, const char *text)
{
	const char *bar = strstr(text, BAR_WHOLE) ?: strstr(text, BAR_HALF);
	AUTO_FREE char *before = bar ? must(strndup(text, bar - text)) : NULL;
	AUTO_FREE char *drawn = bar ? must(strndup(bar, strcspn(bar, " "))) : NULL;

	put(line, 0, COLS, A_NORMAL, text);
	if (bar)
		put(line, (int)text_width(before), COLS, colour(COLOUR_ACCENT), drawn);
}

static void draw_title(const struct top_screen *screen)
{
	const char *state = screen->paused    ? "paused"
			    : screen->error   ? "retrying"
			    : screen->waiting ? "waiting"
			    : screen->file    ? ""
					      : "live";
	bool alerts = screen->paused || screen->error || screen->waiting;
	AUTO_FREE char *file = screen->file ? text_printable(base_name(screen->file)) : NULL;
	int end = put_right(LINE_TITLE, A_BOLD | colour(alerts ? COLOUR_WARNING : COLOUR_ACCENT),
			    state);
	int column = put(LINE_TITLE, 1, end, A_BOLD, "brprof top") + 2;

	if (file)
		column = put(LINE_TITLE, column, end, A_NORMAL, file) + 2;
	put(LINE_TITLE, column, end, A_DIM, screen->view.whole.texts[TEXT_DETAIL] ?: "");
}

static char *describe_duration(uint64_t duration)
{
	if (duration >= HOUR)
		return xasprintf("%.3g h", (double)duration / HOUR);
	if (duration >= 2 * MINUTE)
		return xasprintf("%.0f min", (double)duration / MINUTE);
	if (duration < SECOND)
		return xasprintf("%.0f ms", (double)duration / MILLISECOND);
	return xasprintf("%.*f s", duration < 10 * SECOND, (double)duration / SECOND);
}

/* Says whether the open list has estimates. */
static const char *describe_estimates(const struct top_view *view)
{
	if (view->parent.figures[FIGURE_ESTIMATED_RUNS])
		return "; mispredictions are estimated";
	if (view->parent.figures[FIGURE_LACKS_TRACES])
		return "; too few traces to estimate mispredictions";
	return "";
}

static void draw_totals(const struct top_screen *screen)
{
	const uint64_t *figures = screen->view.whole.figures;
	AUTO_FREE char *duration = describe_duration(figures[FIGURE_DURATION]);
	AUTO_FREE char *totals = xasprintf(
		"%s samples and %s branches%s%s%s", GROUPED(figures[FIGURE_SAMPLES]),
		GROUPED(figures[FIGURE_BRANCHES]), figures[FIGURE_DURATION] ? " in " : "",
		figures[FIGURE_DURATION] ? duration : "", describe_estimates(&screen->view));

	if (screen->error)
		put(LINE_TOTALS, 1, COLS, colour(COLOUR_WARNING), screen->error);
	else if (screen->view.data.size)
		put(LINE_TOTALS, 1, COLS, A_NORMAL, totals);
}

static void draw_path(struct top_view *view)
{
	const char *search = top_view_position(view)->search;
	AUTO_FREE char *rank =
		xasprintf("%zu of %s", top_view_position(view)->chosen + 1, GROUPED(view->count));
	AUTO_FREE char *list = *search ? xasprintf("%s with '%s'", level_names[view->level], search)
				       : xstrdup(level_names[view->level]);
	int end = view->count ? put_right(LINE_PATH, A_DIM, rank) : COLS, column = 1;

	for (enum level level = 0; level < view->level; level++) {
		column = put(LINE_PATH, column, end - (int)strlen(" › ") - (int)strlen(list),
			     colour(COLOUR_ACCENT), view->positions[level].name);
		column = put(LINE_PATH, column, end, A_DIM, " › ");
	}
	put(LINE_PATH, column, end, A_BOLD, list);
}

static size_t rows_on_screen(void)
{
	return LINES > LINE_FIRST_ROW + 1 ? LINES - LINE_FIRST_ROW - 1 : 1;
}

static const char *explain_emptiness(struct top_screen *screen)
{
	struct top_view *view = &screen->view;

	if (!view->data.size)
		return "Reading the profile...";
	if (*top_view_position(view)->search)
		return "Nothing matches. Esc shows all.";
	if (view->level != LEVEL_BRANCHES)
		return screen->nothing;
	if (!view->whole.figures[FIGURE_BRANCHES] || view->parent.figures[FIGURE_UNSEEN])
		return "The source records no branches here.";
	return "No taken branch was seen in this function.";
}

static void draw_rows(struct top_screen *screen)
{
	struct top_view *view = &screen->view;
	struct top_position *position = top_view_position(view);
	size_t room = rows_on_screen(), count = view->count;
	char *const *lines;

	if (!count) {
		put_band(LINE_HEADINGS, colour(COLOUR_BAR), "");
		put(LINE_FIRST_ROW, 2, COLS, A_DIM, explain_emptiness(screen));
		return;
	}

	position->first = min(position->first, min(position->chosen, count - min(count, room)));
	position->first = max(position->first + room, position->chosen + 1) - room;
	lines = top_view_lines(view, COLS > 1 ? COLS - 1 : 1);
	put_band(LINE_HEADINGS, colour(COLOUR_BAR), lines[0]);
	for (size_t i = position->first; i < min(count, position->first + room); i++) {
		int line = LINE_FIRST_ROW + (int)(i - position->first);

		if (i == position->chosen)
			put_band(line, A_REVERSE, lines[i + 1]);
		else
			put_row(line, lines[i + 1]);
	}
}

/* Lists the keys that do something at this level, the most needed first. */
static void draw_keys(struct top_screen *screen)
{
	enum level level = screen->view.level;
	AUTO_FREE char *duration = describe_duration(screen->span);
	AUTO_FREE char *span = xasprintf("span %s", duration);
	const char *const keys[][2] = {
		{ "q", "quit" },
		{ "Enter", level + 1 < LEVEL_COUNT ? level_names[level + 1] : NULL },
		{ "Esc", level || *top_view_position(&screen->view)->search ? "back" : NULL },
		{ "s", "sort" },
		{ "/", "find" },
		{ "p", screen->file     ? NULL
		       : screen->paused ? "resume"
					: "pause" },
		{ "t", screen->span ? span : NULL },
		{ "↑↓", "choose" },
	};
	int column = 1;

	move(LINES - 1, 0);
	clrtoeol();
	if (screen->typing) {
		column = put(LINES - 1, column, COLS, A_BOLD | colour(COLOUR_ACCENT), "Find: ");
		column = put(LINES - 1, column, COLS, A_NORMAL,
			     top_view_position(&screen->view)->search);
		put(LINES - 1, column, COLS, A_REVERSE, " ");
		return;
	}

	for (size_t i = 0; i < LENGTH(keys); i++) {
		if (!keys[i][1] ||
		    column + (int)(text_width(keys[i][0]) + strlen(keys[i][1])) >= COLS)
			continue;
		column = put(LINES - 1, column, COLS, A_BOLD | colour(COLOUR_ACCENT), keys[i][0]) +
			 1;
		column = put(LINES - 1, column, COLS, A_NORMAL, keys[i][1]) + 2;
	}
}

void top_screen_draw(struct top_screen *screen)
{
	erase();
	draw_title(screen);
	draw_totals(screen);
	draw_path(&screen->view);
	draw_rows(screen);
	draw_keys(screen);
	refresh();
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b';
}

/* Edits the search text. Gives false for a key that ends the typing and has its usual meaning. */
static bool type_key(struct top_screen *screen, int key)
{
	const char *search = top_view_position(&screen->view)->search;
	size_t length = strlen(search);
	char text[TOP_SEARCH_SIZE + 1];

	fill_text(text, sizeof(text), search);
	screen->typing = is_backspace(key) || (key >= ' ' && key < KEY_RUBOUT) || key == KEY_RESIZE;
	if (key == KEY_ESCAPE)
		top_view_search(&screen->view, "");
	if (!screen->typing || key == KEY_RESIZE)
		return key == KEY_ESCAPE || key == '\n';

	if (!is_backspace(key))
		text[length] = (char)key;
	else if (length)
		text[length - 1] = '\0';
	top_view_search(&screen->view, text);
	return true;
}

static long rows_to_move(int key)
{
	const long page = (long)rows_on_screen();
	const long moves[][2] = {
		{ KEY_UP, -1 },       { 'k', -1 },         { KEY_DOWN, 1 },    { 'j', 1 },
		{ KEY_PPAGE, -page }, { KEY_NPAGE, page }, { KEY_HOME, -FAR }, { 'g', -FAR },
		{ KEY_END, FAR },     { 'G', FAR },
	};

	for (size_t i = 0; i < LENGTH(moves); i++)
		if (moves[i][0] == key)
			return moves[i][1];
	return 0;
}

static void go_back(struct top_view *view)
{
	if (*top_view_position(view)->search)
		top_view_search(view, "");
	else
		top_view_close(view);
}

static enum top_action take_key(struct top_screen *screen, int key)
{
	struct top_view *view = &screen->view;

	if (screen->typing && type_key(screen, key))
		return ACTION_NONE;

	if (key == 'q')
		return ACTION_QUIT;
	if (key == 't' && screen->span)
		return ACTION_NEXT_SPAN;
	if (rows_to_move(key))
		top_view_move(view, rows_to_move(key));
	else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l')
		top_view_open(view);
	else if (key == KEY_ESCAPE || key == KEY_LEFT || key == 'h' || is_backspace(key))
		go_back(view);
	else if (key == 's')
		top_view_sort(view);
	else if (key == '/')
		screen->typing = true;
	else if ((key == 'p' || key == ' ') && !screen->file)
		screen->paused = !screen->paused;
	else if (key == KEY_CONTROL('L'))
		clearok(curscr, true);
	return ACTION_NONE;
}

enum top_action top_screen_take_keys(struct top_screen *screen)
{
	enum top_action action = ACTION_NONE;

	for (int key; action == ACTION_NONE && (key = getch()) != ERR;)
		action = take_key(screen, key);
	return action;
}
