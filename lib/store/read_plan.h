/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Chooses the rows of counts that a query or a merge is to read, and what each is added to, before
 * any of them is decoded. Only the files of this folder use it, within a transaction.
 */
#pragma once

#include "lib/store/rows.h"

/* Windows that are to be summed into one. */
struct planned_group {
	struct window sum;
	struct parts parts; /* none for a window that is not stored yet */
};

struct planned_window {
	const struct profile *pending; /* NULL for a stored window */
	uint32_t group;
	uint64_t start, end, duration;
};

/* All rows of one process, under any name and in any program that it executed. */
struct planned_task {
	struct process_id key;
	uint64_t samples;
	uint64_t rows;
	uint64_t first_end, last_start; /* its first window's end and its last's start */
	bool summed;                    /* the task's rows are added to their programs */
};

/* One process's counts in one window: a row of `counts`, or a process of a pending window. */
struct planned_row {
	uint64_t id, process_id;
	const struct process *pending;
	uint64_t samples;
	uint32_t window, group, task;
	uint32_t process, program; /* each numbers the row's process, or its program */
	uint32_t target;           /* `process` or `program`; see read_plan_sort */
	uint32_t thread; /* see read_plan_thread; the three numbers above ignore threads */
	uint32_t order;
	bool is_named; /* its thread has another name than its process */
};

struct read_plan {
	struct store *store;
	const struct filter *filter;
	struct planned_group *groups;
	struct planned_window *windows;
	struct planned_row *rows;
	size_t group_count, window_count, row_count;
	uint64_t samples;
	struct dict tasks;
	size_t few_threads; /* a target with more names has some of them summed; 0 for never */

	struct dict threads;            /* numbers the names of threads */
	struct dict targets;            /* numbers the processes and programs */
	struct dict processes;          /* what is known of each stored process that was met */
	const struct profiles *pending; /* may be NULL */
	struct dict owners;             /* the owners of the pending windows' processes */
};

struct read_plan read_plan_new(struct store *store, const struct filter *filter);
void read_plan_clear(struct read_plan *plan);
#define AUTO_READ_PLAN __attribute__((cleanup(read_plan_clear)))

enum grouping {
	GROUP_EACH_WINDOW,
	GROUP_BY_CONFIG, /* all windows that were sampled alike */
};

/* Adds the window in a row of SELECT_WINDOWS, with the processes that the filter takes. */
void read_plan_add_window(struct read_plan *plan, sqlite3_stmt *row, enum grouping grouping);

/* Adds all that the filter takes of the store, and of those of `pending` that are not in it. */
void read_plan_select(struct read_plan *plan, const struct profiles *pending,
		      enum grouping grouping);

/* Whether a task has so large a share of the samples that it stays apart from its program. */
bool read_plan_task_matters(const struct read_plan *plan, const struct planned_task *task);

/* Gives each row its target, and brings the rows of each group, target and thread together. */
void read_plan_sort(struct read_plan *plan);

/* The threads of a pool of this size stay apart, even where a larger pool is summed. */
#define SMALL_POOL 4

/* Only a process or program with more names than this has any summed in a recording or a query. */
#define FEW_THREADS 512

/* These turn a thread's name into its number, and back. NULL is NO_ROW. */
uint32_t read_plan_add_thread(struct read_plan *plan, const char *name);
const char *read_plan_thread(const struct read_plan *plan, uint32_t number);
void read_plan_clear_threads(struct read_plan *plan);

/* Gives rows the names of the sums that `few_threads` calls for. They must have their targets. */
void read_plan_sum_threads(struct read_plan *plan);

/* Describes a row's process, without its counts. The labels are valid until the next call. */
struct process read_plan_row_process(const struct read_plan *plan, const struct planned_row *row);

/* Adds one profile for each group to `into`. */
void read_plan_sum(struct read_plan *plan, struct profiles *into);

/* Writes each group as a window of another store, and holds one process in memory at a time. */
void read_plan_copy(struct read_plan *plan, struct store *into);

/* Replaces the rows of the plan's one group by their sums, as counts of this window. */
void read_plan_replace(struct read_plan *plan, uint64_t window, bool is_recording);
