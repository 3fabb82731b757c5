/* SPDX-License-Identifier: BSD-2-Clause */
/* One process's counts in one window, as rows of the fleet's tables. */
#pragma once

#include "lib/fleet/block.h"
#include "lib/fleet/spot.h"

/* What the rows of a table begin with: some or all of this, in this order. */
struct row_head {
	uint64_t day;
	uint64_t machine;
	uint64_t time; /* the window's end, in seconds */
	uint64_t upload;
	uint64_t process; /* a digest of its recipe and id */
	uint64_t series;  /* a digest of what it may be summed with */
};

void put_day_head(struct block *block, const struct row_head *head);
void put_window_head(struct block *block, const struct row_head *head);
void put_process_head(struct block *block, const struct row_head *head);

/* Its steps, stacks and registers. `spots` has one for each of its places. */
void put_counts(struct block blocks[TABLE_COUNT], const struct row_head *head,
		const struct process *process, const struct spot *spots);
