/* SPDX-License-Identifier: BSD-2-Clause */
/* Printable text in aligned columns, which on a terminal are made to fit and are coloured. */
#pragma once

#include "lib/report/terminal.h"

#define MAX_COLUMNS 16

struct column {
	const char *title;
	bool left;    /* aligned as text, and not as a number; only text is ever cut */
	bool hidden;  /* its cells are taken and thrown away, as are those of an empty column */
	bool cut_end; /* and not the middle, which keeps a name's offset or line */
	uint8_t narrowest; /* that text is cut to before a column is given up; 0 for the usual */
	uint8_t spare;     /* where room is short the highest is given up first; 0 never is */
	enum style style;
};

/* Set `columns` and `count`, add cells row by row, and print. */
struct columns {
	const struct column *columns;
	size_t count;
	size_t width; /* to fit, if not the terminal's */
	struct column_cell *cells;
	size_t cell_count;
};

void columns_take(struct columns *table, char *cell);
void columns_add_count(struct columns *table, uint64_t count);

/* These two leave the cell as "-" where the denominator is 0. */
void columns_add_percent(struct columns *table, uint64_t part, uint64_t whole);
void columns_add_mean(struct columns *table, uint64_t sum, uint64_t count);

/* Gives the last cell another style than its column's. */
void columns_style(struct columns *table, enum style style);

/* Between two rows: a line that starts under that column and runs across the rest. */
void columns_take_line(struct columns *table, size_t column, enum style style, char *line);

/* Also frees the cells. A last line names the columns that had to be given up. */
void columns_print(struct columns *table, FILE *out);
