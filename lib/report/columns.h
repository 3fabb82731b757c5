/* SPDX-License-Identifier: BSD-2-Clause */
/* Text in aligned columns. */
#pragma once

#include "lib/base/base.h"

#define MAX_COLUMNS 16

struct column {
	const char *title;
	bool left;   /* aligned as text, and not as a number */
	bool hidden; /* its cells are taken and thrown away */
};

/* Set `columns` and `count`, add cells row by row, and print. */
struct columns {
	const struct column *columns;
	size_t count;
	char **cells;
	size_t cell_count;
};

void columns_take(struct columns *table, char *cell);
void columns_add_count(struct columns *table, uint64_t count);

/* These two leave the cell as "-" where the denominator is 0. */
void columns_add_percent(struct columns *table, uint64_t part, uint64_t whole);
void columns_add_mean(struct columns *table, uint64_t sum, uint64_t count);

/* Also frees the cells. */
void columns_print(struct columns *table, FILE *out);
