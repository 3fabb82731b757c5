/* SPDX-License-Identifier: BSD-2-Clause */
/* Printable text in aligned columns, which on a terminal are made to fit and are coloured. */
#pragma once

#include "lib/report/terminal.h"

#define MAX_COLUMNS 16

struct column {
	const char *title;
	bool left;         /* for text, which is aligned left and may be cut */
	bool hidden;       /* the column's cells are accepted, but not shown */
	bool cut_end;      /* cut the end; by default the middle goes, so an offset stays */
	uint8_t narrowest; /* the width to cut to before columns are dropped; 0 for the default */
	uint8_t spare; /* when room is short, the highest is dropped first; 0 is never dropped */
	enum style style;
};

/* Set `columns` and `count`, add cells row by row, and print. */
struct columns {
	const struct column *columns;
	size_t count;
	size_t width; /* the width to fit; 0 for the terminal's */
	struct column_cell *cells;
	size_t cell_count;
};

void columns_take(struct columns *table, char *cell);
void columns_add_count(struct columns *table, uint64_t count);

/* Adds a percentage, or "-" if `whole` is 0. */
void columns_add_percent(struct columns *table, uint64_t part, uint64_t whole);

/* Gives the last cell another style than its column's. */
void columns_style(struct columns *table, enum style style);

/* Adds a line between two rows, which starts under `column` and runs across the rest. */
void columns_take_line(struct columns *table, size_t column, enum style style, char *line);

/* Prints the table and frees its cells. A last line names the columns that did not fit. */
void columns_print(struct columns *table, FILE *out);
