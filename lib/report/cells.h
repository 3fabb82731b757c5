/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes cells as text and JSON. Names and lines are looked up here, so only for rows shown. */
#pragma once

#include "lib/base/json.h"
#include "lib/report/fields.h"
#include "lib/report/terminal.h"
#include "lib/report/views.h"

/* Call this before a row's cells are written, as finding the line of folded code may rename it. */
void row_resolve_lines(const struct view_table *table, const struct row *row);

/* The cell's printable text with its marks, to free: "" if it is not filled, "-" if unknown. */
char *cell_text(const struct code_index *code_index, enum field field, const struct cell *cell);
enum style cell_style(enum field field, const struct cell *cell);

/* Gives the value of a cell, which must have one. A rate is a fraction of 1. */
json *json_of_figure(enum field field, const struct cell *cell);

/* Sets the raw count under `key`, and a weighted one beside it under "weighted_" and the key. */
void json_set_count(json *object, const char *key, const struct cell *cell);

/* The row's known cells by their keys, and a list of the keys that have each mark. */
json *json_of_row(const struct code_index *code_index, const struct row *row);

/* The sentence that explains one mark. */
const char *mark_meaning(enum mark mark);
void print_mark_meanings(FILE *out, unsigned int marks);
