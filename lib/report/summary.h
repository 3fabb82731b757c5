/* SPDX-License-Identifier: BSD-2-Clause */
/* The lines that say where counts came from, and what was lost on the way. */
#pragma once

#include "lib/base/json.h"

/*
 * These two take JSON, which is all that a client has of the daemon's status. `window` has the
 * fields of a window, and `counts` has "totals", "contexts" and "traces".
 */
void print_branch_source(FILE *out, json *window);
void print_totals(FILE *out, json *counts);

/* A line of the summary: a label, and printable text beside it. */
void print_field(FILE *out, const char *label, const char *format, ...) PRINTF(3, 4);
