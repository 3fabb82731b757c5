/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Counts a trace's flips: the times that it leaves a branch's target by another branch than the
 * time before. They stand in for mispredictions in the trace's cost, so a hash that collides does
 * little harm.
 */
#pragma once

#include "bpf/lookahead/bits.h"

#define FLIP_SLOTS 256

struct flips {
	__u32 count;
	__u32 target; /* a hash of the newest branch's */
	struct flip_slot {
		__u8 target;
		__u8 next; /* a hash of the branch that followed it */
	} slots[FLIP_SLOTS] __attribute__((aligned(8)));
};

INLINE void flips_reset(struct flips *flips)
{
	flips->count = flips->target = 0;
	fill_words(flips->slots, FLIP_SLOTS * sizeof(struct flip_slot) / sizeof(__u64), 0);
}

INLINE __u32 flip_hash(__u64 number)
{
	return number * 0x9e3779b97f4a7c15ULL >> 48;
}

/* It has no branch, which would be mispredicted just when the thread's is. */
INLINE void flips_add(struct flips *flips, __u64 from, __u64 to)
{
	struct flip_slot *slot = &BOUNDED(flips->slots, flips->target);
	__u8 target = flips->target >> 8 | 1, next = flip_hash(from << 16 ^ to) >> 8;

	flips->count += is_zero(slot->target ^ target) & ~is_zero(slot->next ^ next);
	*slot = (struct flip_slot){ target, next };
	flips->target = flip_hash(to);
}
