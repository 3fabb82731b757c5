/* SPDX-License-Identifier: BSD-2-Clause */
/* The width and colours of a terminal. All text here must be printable already. */
#pragma once

#include "lib/base/base.h"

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

/* COLUMNS or else the terminal's own; 0 for a pipe or a file, where nothing is cut. */
size_t terminal_width(FILE *out);

/* For --width: from now on this is the answer, whatever the output is. 0 changes nothing. */
void terminal_force_width(size_t width);

/* Only on a terminal, and not under NO_COLOR or TERM=dumb. */
bool terminal_has_colour(FILE *out);

void print_styled(FILE *out, enum style style, const char *text);

/* A paragraph, indented by two, broken at spaces to fit `width` unless that is 0. */
void print_wrapped(FILE *out, size_t width, enum style style, const char *text);

/* Likewise, with `label` in the first line's indent. */
void print_labelled(FILE *out, size_t width, const char *label, size_t indent, const char *text);

/* In a terminal's cells: some characters take two, and some none. */
size_t text_width(const char *text);

/* The text within `width` cells, to free. ".." stands for what is cut before its last `tail`. */
char *text_fit(const char *text, size_t width, size_t tail);
