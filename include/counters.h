/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters that say where every sample and entry went. Shared by BPF and user space. */
#pragma once

#include <linux/types.h>

/* Profile files store the counters by position, so add new ones at the end only. */
enum counter {
	COUNT_SAMPLES,
	COUNT_ENTRIES, /* always COUNT_BRANCHES plus the five DROP_* counters */
	COUNT_BRANCHES,
	DROP_EMPTY,
	DROP_WRONG_PATH,
	DROP_PRIVILEGED,
	DROP_DUPLICATE,
	DROP_TABLE_FULL,
	COUNT_MISPREDICTED,
	COUNT_PREDICTED,
	COUNT_CYCLES,
	COUNT_PERIOD,      /* the sum of the samples' periods */
	COUNT_APPROXIMATE, /* samples whose callers are not all known to be right */
	COUNT_STACKS_LOST,
	COUNT_STACKS_CUT,
	COUNT_RANGES,          /* counted by the drain, and not in BPF */
	COUNT_RANGES_REJECTED, /* backwards, or not within one mapping */
	COUNT_REGISTERS_LOST,
	COUNT_CUT_NO_TABLE, /* these six: stacks cut for a reason other than depth */
	COUNT_CUT_UNSUPPORTED,
	COUNT_CUT_UNREADABLE,
	COUNT_CUT_NO_CALLER,
	COUNT_CUT_DEVICE,
	COUNT_CUT_TIME,
	COUNT_TRACES_LOST, /* traces that were counted, but could not be kept whole */
	COUNT_STOPS_LOST,
	COUNTER_COUNT,
};

#define DROP_FIRST DROP_EMPTY
#define DROP_LAST DROP_TABLE_FULL

struct counters {
	__u64 count[COUNTER_COUNT];
};
