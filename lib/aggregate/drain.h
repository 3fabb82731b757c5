/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a quiet table into profiles, giving each address the mapping that it lay in. */
#pragma once

#include "lib/aggregate/aggregator.h"
#include "lib/process/cgroups.h"
#include "lib/process/ring.h"
#include "lib/process/tracker.h"
#include "lib/profile/profile.h"

struct drain_target {
	struct profile **profiles; /* indexed by the samples' `event`; at least one */
	size_t profile_count;
	struct tracker *tracker;
	struct cgroups *cgroups; /* NULL for a recording */
	uint64_t kernel_start;
	struct ring_batch *batch; /* the drain uses up its samples; NULL for a recording */
	size_t pool_names;        /* see labels_put_process */
};

/* The tracker must have had every side-band event up to the table's last sample. */
void drain_table(const struct quiet_table *table, const struct drain_target *target);
