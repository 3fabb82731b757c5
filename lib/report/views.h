/* SPDX-License-Identifier: BSD-2-Clause */
/* The report's views, and what they share. */
#pragma once

#include "lib/profile/views.h"
#include "lib/report/columns.h"
#include "lib/report/report.h"

struct report {
	const struct profile *profile;
	const struct report_settings *settings;
	struct books totals;
	bool has_branches, has_predictions, has_cycles;
	FILE *out;
};

/* Gives the number of rows to show. */
uint32_t print_heading(const struct report *report, const char *title, uint32_t count);

/* For a view with nothing to show. It says so only if that view was asked for by name. */
void print_absence(const struct report *report, const char *what);

void add_mispredicted(struct columns *table, const struct edge_counts *counts);

void print_branches(const struct report *report);
void print_mispredictions(const struct report *report);
void print_transactions(const struct report *report);
void print_blocks(const struct report *report);
void print_functions(const struct report *report);
void print_stacks(const struct report *report);
void print_registers(const struct report *report);
