/* SPDX-License-Identifier: BSD-2-Clause */
/* The report for a terminal: a summary, and the hottest branches, functions and stacks. */
#pragma once

#include "lib/profile/selection.h"

enum report_view {
	REPORT_ALL,
	REPORT_BRANCHES,
	REPORT_MISPREDICTIONS,
	REPORT_BLOCKS,
	REPORT_TRANSACTIONS,
	REPORT_FUNCTIONS,
	REPORT_STACKS,
	REPORT_REGISTERS,
	REPORT_VIEW_COUNT,
};

extern const char *const report_view_names[REPORT_VIEW_COUNT + 1];

struct report_settings {
	int view;
	uint64_t limit; /* rows of each view */
};

void report_print(const struct selection *selection, const struct report_settings *settings,
		  FILE *out);
