/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All that `top` can show of one profile: processes, their functions, and their branches. A worker
 * writes it as bytes, so the screen has only to read the one list that is open.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/selection.h"

enum level {
	LEVEL_PROCESSES,
	LEVEL_FUNCTIONS,
	LEVEL_BRANCHES,
	LEVEL_COUNT,
};

/* 0 where it is unknown, or means nothing at the row's level. */
enum figure {
	FIGURE_NONE,
	FIGURE_SAMPLES,
	FIGURE_WITH_CALLEES,
	FIGURE_CPU_TIME,
	FIGURE_DURATION,
	FIGURE_BRANCHES,
	FIGURE_MISPREDICTED,
	FIGURE_JUDGED, /* branches that were said to be predicted, or not */
	FIGURE_TAKEN,
	FIGURE_RUNS,
	FIGURE_CYCLES,
	FIGURE_TIMED,
	FIGURE_UNSEEN, /* 1 where the source cannot see the branches: look-ahead, in the kernel */
	FIGURE_WEIGHT, /* the selection's, in the row for the whole profile */
	FIGURE_COUNT,
};

/* Printable, and never NULL. */
enum field {
	FIELD_NAME,
	FIELD_DETAIL, /* the source of the counts; a unit; a binary; a target */
	FIELD_KIND,   /* a pid; a type of branch */
	FIELD_COUNT,
};

/* It points into the bytes that it was read from. */
struct top_row {
	uint64_t id; /* the same in each refresh; 0 is the row for all processes */
	const char *fields[FIELD_COUNT];
	uint64_t figures[FIGURE_COUNT];
	struct cursor children;
};

/* Appends one row for the whole profile, whose children are the processes. */
void top_rows_write(const struct selection *selection, struct buffer *into);

/* False at the end of the list. */
bool top_row_take(struct cursor *list, struct top_row *row);
