/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the two ways of counting a step share: entry by entry, and in runs. */
#pragma once

#include "stages.h"
#include "traits.h"

#define STEP_COUNT_FULL ((__u32)-1)

/* The fields of an entry's third word, which a run takes apart with fewer steps than clang. */
enum {
	WORD_MISPREDICTED = 1 << 0,
	WORD_PREDICTED = 1 << 1,
	WORD_FLAGS = 0xf, /* from `mispredicted` to `aborted`, in the traits' order */
	WORD_CYCLES_SHIFT = 4,
	WORD_CYCLES = 0xffff << WORD_CYCLES_SHIFT,
	WORD_TYPE_SHIFT = 20,
	WORD_TYPE = 0xf << WORD_TYPE_SHIFT,
	WORD_SPEC = 0x3 << 24,
};

/* By cycles: TRAIT_TIMED for the entry's edge, and the bucket for the range that leads up to it. */
#define TIMINGS 1024
extern const __u16 timings[TIMINGS];

/* Judges and counts the entry at tally->position, whatever it is, and moves on. */
int count_entry(struct sample *sample, struct tally *tally);

static __always_inline __u32 word_of(const struct entry *entry)
{
	return *(const __u32 __attribute__((may_alias)) *)(&entry->to + 1);
}

/*
 * A product carries a difference only upwards, so in a sum of two, differences in the top bits
 * could cancel. This brings them down, for all of a step's addresses but one.
 */
static __always_inline __u64 scramble(const struct tally *tally, __u64 address)
{
	return __builtin_bswap64(address * tally->factors[4]);
}

/*
 * `timing` has the edge's TRAIT_TIMED and the range's bucket, and the last two are scrambled. It is
 * a sum of products with random odd factors, which the CPU can work on all at once.
 */
static __always_inline __u64 step_hash(const struct tally *tally, __u64 seed,
				       const struct entry *entry, __u32 timing, __u64 from,
				       __u64 next_from)
{
	__u32 key = (word_of(entry) & (WORD_FLAGS | WORD_TYPE | WORD_SPEC)) | timing;

	return __builtin_bswap64(seed + key * tally->factors[0] + from * tally->factors[1] +
				 entry->to * tally->factors[2] + next_from * tally->factors[3]);
}
