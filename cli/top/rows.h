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

/* A row's numbers. Each is 0 if it is unknown, or means nothing at the row's level. */
enum figure {
	FIGURE_NONE,
	FIGURE_SAMPLES,
	FIGURE_WITH_CALLEES,
	FIGURE_CPU_TIME,
	FIGURE_DURATION,
	FIGURE_BRANCHES,
	FIGURE_MISPREDICTED,
	FIGURE_JUDGED,           /* branches whose prediction was reported, right or wrong */
	FIGURE_ESTIMATED_MISSES, /* this and the next are weights */
	FIGURE_ESTIMATED_RUNS,
	FIGURE_ESTIMATE_IS_THIN,
	FIGURE_LACKS_TRACES, /* 1 if a process has too few traces for estimates */
	FIGURE_TAKEN,
	FIGURE_RUNS,
	FIGURE_CYCLES,
	FIGURE_TIMED,
	FIGURE_UNSEEN, /* 1 if no branch can be seen there, as in the kernel under look-ahead */
	FIGURE_WEIGHT, /* the selection's weight, in the row for the whole profile */
	FIGURE_COUNT,
};

/* A row's texts, which are printable and never NULL. */
enum top_text {
	TEXT_NAME,
	TEXT_DETAIL, /* the branch source, a unit, a binary or a target */
	TEXT_KIND,   /* a pid or a type of branch */
	TEXT_COUNT,
};

/* A row of a list. It points into the bytes that it was read from. */
struct top_row {
	uint64_t id; /* the same in each refresh; 0 is the row for all processes */
	const char *texts[TEXT_COUNT];
	uint64_t figures[FIGURE_COUNT];
	struct cursor children;
};

/* Appends one row for the whole profile, whose children are the processes. */
void top_rows_write(const struct selection *selection, struct buffer *into);

/* Reads the next row of a list. Gives false at the end. */
bool top_row_take(struct cursor *list, struct top_row *row);
