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

struct reading {
	struct choice choice;
	struct profiles *profiles;
	const struct fleet_focus *focus;
	struct id_set subjects; /* the focus's binaries */
	const char *group;      /* the column to sum by */
	struct dict targets;
	bool wants_stacks;
};

/* Adds the steps, stacks and registers to the targets, and names their functions. */
int read_fleet_counts(struct reading *reading);

/* Only a server that has lost rows, or that holds some on two shards, gives cause for this. */
static inline int fail_unbalanced(void)
{
	return fail(-EIO,
		    "the fleet's rows do not add up to its totals; if old data was being "
		    "expired, try again; if shards were added, choose a time before or after that");
}
