/* SPDX-License-Identifier: BSD-2-Clause */
/* `brprof report`: a summary and views of a profile, as text or JSON. */
#pragma once

#include "lib/options/options.h"
#include "lib/profile/selection.h"
#include "lib/report/fields.h"

enum report_view {
	REPORT_ALL,
	REPORT_FUNCTIONS,
	REPORT_BRANCHES,
	REPORT_MISPREDICTIONS,
	REPORT_BLOCKS,
	REPORT_LOOPS,
	REPORT_CALLS,
	REPORT_INDIRECT,
	REPORT_TRANSACTIONS,
	REPORT_STACKS,
	REPORT_REGISTERS,
	REPORT_VIEW_COUNT,
};

extern const char *const report_view_names[REPORT_VIEW_COUNT + 1];

struct report_settings {
	int view;
	uint64_t limit;   /* rows of each view */
	uint64_t details; /* callers or targets below each row */
	enum field sort;  /* none for each view's own order */
	bool reverse;
	uint64_t callers; /* how many to split a branch by; 0 only names the most frequent */
	char function[OPTION_TEXT_SIZE];
	char binary[OPTION_TEXT_SIZE];
	uint64_t min_count;
	bool json;
};

/* A figure of that view, or of any, by its key. Fails with the list of keys. */
int report_find_sort(enum report_view view, const char *key, enum field *field);

/* Says where the counts came from. */
void report_print_summary(const struct selection *selection, FILE *out);

/* The survey is that of the selection's sum. */
void report_write(const struct selection *selection, const struct code_index *code_index,
		  const struct report_settings *settings, FILE *out);
