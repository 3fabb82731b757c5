/* SPDX-License-Identifier: BSD-2-Clause */
/* Estimated mispredictions and trip counts, as the cells of rows and as lines of a summary. */
#pragma once

#include "lib/base/json.h"
#include "lib/estimate/code_estimates.h"
#include "lib/report/fields.h"

/* These fill in a misprediction rate, if the index has an estimate of it. */
void row_set_estimate(struct row *row, const struct code_index *code_index,
		      const struct site *branch);
void row_set_function_estimate(struct row *row, const struct code_index *code_index,
			       const struct site *function);

/* The counts must outlive the row. */
void row_set_trip_counts(struct row *row, const struct trip_counts *counts);

/* Gives text such as "1: 75%, 2-4: 20%, over 30: 5%", to free. */
char *text_of_trip_counts(const struct trip_counts *counts);
json *json_of_trip_counts(const struct trip_counts *counts);

/* Says that the estimates rest on few traces, if so. Having none is an omission: see summary.h. */
void print_estimates_shortage(FILE *out, const struct code_index *code_index);

/* Says the same after what the estimates come to in all, and an optional `hint` on that. */
void print_estimates_summary(FILE *out, const struct code_index *code_index, const char *hint);

/* Adds the same to a document, as "estimates". */
void json_add_index_estimates(json *document, const struct code_index *code_index);
