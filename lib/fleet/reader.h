/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of fleet_read, for the files of this folder. */
#pragma once

#include "lib/fleet/read.h"

/* Where the rows of one series, or of one process, are summed into. */
struct target_process {
	uint64_t key;
	struct profile *profile;
	uint32_t number;
};

struct fleet_reader {
	struct window_set chosen;
	struct profiles *profiles;
	const struct fleet_focus *focus;
	struct id_set subjects; /* the focus's binaries */
	const char *group;      /* the column to sum by: "series" or "process" */
	struct dict targets;
	bool wants_stacks;
	uint64_t windows;     /* that the answer on windows has summed */
	struct dict configs;  /* the profile of each sampling configuration */
	struct dict programs; /* numbers them, so that each has the same id in every profile */
};

/* Adds the records of every kind to the targets, and then the symbols that they lie in. */
int read_fleet_counts(struct fleet_reader *reader);

/* Sums fail to balance only if the server has lost rows, or holds some on two shards. */
static inline int fail_unbalanced(void)
{
	return fail(-EIO,
		    "the fleet's rows do not add up to its totals; if old data was being "
		    "expired, try again; if shards were added, choose a time before or after that");
}
