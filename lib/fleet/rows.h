/* SPDX-License-Identifier: BSD-2-Clause */
/* One process's counts in one window, as rows of the fleet's tables. */
#pragma once

#include "lib/fleet/block.h"
#include "lib/fleet/file_place.h"
#include "lib/profile/whole_traces.h"

/* The server merges thousands of rows at a time, so a row's arrays must not be longer than this. */
#define ITEMS_A_ROW 256

/* The columns that the rows of every table begin with: some or all of these, in this order. */
struct row_head {
	uint64_t day;
	uint64_t machine;
	uint64_t time; /* the window's end, in seconds */
	uint64_t upload;
	uint64_t process; /* a digest of the process's id and its sampling configuration */
	uint64_t series;  /* a digest that is equal for processes that may be summed */
};

void put_day_head(struct block *block, const struct row_head *head);
void put_window_head(struct block *block, const struct row_head *head);
void put_process_head(struct block *block, const struct row_head *head);

/* What a kind of record's put_records needs to add one process's rows to its table. */
struct row_writer {
	struct block *block;
	const struct row_head *head;
	const struct process *process;
	const struct file_place *file_places; /* one for each of the process's places */
	struct buffer frames;                 /* scratch space */
};

/* Adds a chain to the array `ahead` columns on. Its first frame need not name `binary`. */
void add_frames(struct row_writer *writer, size_t ahead, uint32_t chain, uint64_t binary);

/* Fills the last columns of the process's row in the table of processes. */
void fleet_put_traces(struct row_writer *writer, struct trace_draw *draw);
