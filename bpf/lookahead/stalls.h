/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Measures how long the thread would wait for memory. A trace copies the very lines that the thread
 * is about to use, so a copy that misses the cache stands for a load that would have missed it.
 *
 * What a copy takes without a miss depends on the CPU, its speed and the clock. So each trace ends
 * by copying a line a second time, and each CPU follows the median of its traces' fastest copies.
 */
#pragma once

#include "bpf/lookahead/host.h"

/* One miss counts for this many nanoseconds at most. The rest may be the hypervisor's, or an NMI's.
 */
#define LONGEST_STALL 150

/* A clock that makes a copy slower than this costs too much, and its jitter would hide a miss. */
#define SLOWEST_USEFUL_COPY 500

/* All times are in nanoseconds. */
struct stalls {
	__u32 cached_copy; /* the usual time to copy a cached line; it outlives the trace */
	__u32 fastest_copy;
	__u32 total;
	bool timing;
};

/* The usual time is 0 before a CPU's first trace, and with a clock that is too coarse. */
INLINE void stalls_begin(struct stalls *stalls)
{
	stalls->timing = stalls->cached_copy && stalls->cached_copy <= SLOWEST_USEFUL_COPY;
	stalls->fastest_copy = ~0U;
	stalls->total = 0;
}

/* Copies of cached lines vary too, so only what lies well beyond the usual time is a stall. */
INLINE void stalls_add(struct stalls *stalls, __u64 copy_time)
{
	__u64 threshold = stalls->cached_copy + stalls->cached_copy * 3 / 4;

	if (copy_time < stalls->fastest_copy)
		stalls->fastest_copy = copy_time;
	if (copy_time > threshold + LONGEST_STALL)
		stalls->total += LONGEST_STALL;
	else if (copy_time > threshold)
		stalls->total += copy_time - threshold;
}

/*
 * A small step towards each trace's fastest copy settles where half of them lie on either side.
 * Nothing can make a copy seem much faster than it is, so such a time is believed at once.
 */
INLINE void stalls_calibrate(struct stalls *stalls)
{
	__u32 usual = stalls->cached_copy, fastest = stalls->fastest_copy, step = usual / 32 + 1;

	if (!usual || fastest < usual / 2)
		stalls->cached_copy = fastest;
	else if (fastest > usual)
		stalls->cached_copy += step;
	else if (fastest < usual)
		stalls->cached_copy -= step;
}
