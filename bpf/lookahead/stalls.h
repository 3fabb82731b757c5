/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Measures how long the thread would wait for memory. A trace copies the very lines that the thread
 * is about to use, so a copy that misses the cache stands for a load that would have missed it.
 *
 * What a copy takes without a miss depends on the CPU, its speed and the clock. So each trace
 * copies one line a second time, and each CPU follows the median of those times.
 */
#pragma once

#include "bpf/lookahead/host.h"

/* A copy may take this many nanoseconds longer than the median without a trip to memory. */
#define STALL_MARGIN 75

/* No miss takes longer than this: the rest is the hypervisor's, or an NMI's. */
#define LONGEST_STALL 300

/* With a clock that is slower to read than this, its jitter would hide a miss. */
#define SLOWEST_USEFUL_COPY 1000

struct stalls {
	__u32 cached_copy; /* nanoseconds to copy a cached line; it outlives the trace */
	__u32 total;       /* this trace's nanoseconds of waiting */
};

/* A clock that is too coarse gives a median of 0, as does a CPU that has yet to calibrate. */
INLINE bool stalls_can_be_timed(const struct stalls *stalls)
{
	return stalls->cached_copy - 1 < SLOWEST_USEFUL_COPY;
}

INLINE void stalls_add(struct stalls *stalls, __u64 copy_time)
{
	__u64 threshold = stalls->cached_copy + STALL_MARGIN;

	if (copy_time > threshold)
		stalls->total += copy_time < threshold + LONGEST_STALL ? copy_time - threshold
								       : LONGEST_STALL;
}

/* Moves a small step towards each time, and so settles where half of them lie on either side. */
INLINE void stalls_calibrate(struct stalls *stalls, __u64 copy_time)
{
	__u32 step = stalls->cached_copy / 32 + 1;

	if (!stalls->cached_copy)
		stalls->cached_copy = copy_time < SLOWEST_USEFUL_COPY ? copy_time : 0;
	else if (copy_time > stalls->cached_copy)
		stalls->cached_copy += step;
	else if (copy_time < stalls->cached_copy)
		stalls->cached_copy -= step;
}
