/* SPDX-License-Identifier: BSD-2-Clause */
/* The width and colours of a terminal. All text here must be printable already. */
#pragma once

#include "lib/options/options.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_FAINT,
	STYLE_RED,
	STYLE_YELLOW,
	STYLE_GREEN,
	STYLE_CYAN,
	STYLE_COUNT,
};

/* Gives $COLUMNS or the terminal's width; or 0 for a pipe or a file, where nothing is cut. */
size_t terminal_width(FILE *out);

/* The option --width, and its setting. Unless that is 0, terminal_width gives it for any output. */
extern const struct option_spec width_options[];
extern uint64_t forced_width;

/* Colour is used only on a terminal, and not under NO_COLOR or TERM=dumb. */
bool terminal_has_colour(FILE *out);

void print_styled(FILE *out, enum style style, const char *text);

/* Prints a paragraph, indented by two and broken at spaces to fit `width`, unless that is 0. */
void print_wrapped(FILE *out, size_t width, enum style style, const char *text);

/* Prints a wrapped paragraph, with `label` in the indent of its first line. */
void print_labelled(FILE *out, size_t width, const char *label, size_t indent, const char *text);

/* The width of text in terminal cells: some characters take two, and some none. */
size_t text_width(const char *text);

/* Cuts text to `width` cells, to free. ".." replaces the cut, and the last `tail` cells stay. */
char *text_fit(const char *text, size_t width, size_t tail);
