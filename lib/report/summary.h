/* SPDX-License-Identifier: BSD-2-Clause */
/* The lines that say where counts came from, what was lost on the way, and what is left out. */
#pragma once

#include "lib/analysis/code_index.h"
#include "lib/base/json.h"

/*
 * These two take JSON, which is all that a client has of the daemon's status. `window` has the
 * fields of a window, and `counts` has "totals", "contexts" and "traces".
 */
void print_branch_source(FILE *out, json *window);
void print_totals(FILE *out, json *counts);

/* Prints only those losses that are large enough to distort the results. */
void print_notable_losses(FILE *out, const struct profile *profile);

/* A line of the summary: a label, and printable text beside it. */
void print_field(FILE *out, const char *label, const char *format, ...) PRINTF(3, 4);

/* Lists a sentence for each reason why some of the wanted features are missing. */
json *json_of_omissions(const struct code_index *code_index, unsigned int wanted);
void print_omissions(FILE *out, json *list);
