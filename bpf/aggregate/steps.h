/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the two ways of counting a step share: entry by entry, and in runs. */
#pragma once

#include "bpf/aggregate/stages.h"
#include "traits.h"

#define STEP_COUNT_FULL ((__u32)-1)

/* The bit fields of an entry as one word, which takes fewer instructions than clang's access. */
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

/*
 * `timings` maps cycles to traits: TRAIT_TIMED for an entry's edge, and the bucket for the range
 * that leads up to it.
 */
#define TIMINGS 1024
extern const __u16 timings[TIMINGS];

/* Counts or drops the entry at state->position, by all the rules, and moves to the next. */
int count_entry(struct sample *sample, struct sample_state *state);

/* Skylake can record its newest branch twice. A backward branch may really have run twice. */
INLINE bool is_duplicate(const struct sample *sample)
{
	const struct entry *newest = &sample->entries[0], *before = &sample->entries[1];

	return !(sample->flags & SAMPLE_FILTERED) && sample->entry_count > 1 &&
	       newest->from == before->from && newest->to == before->to &&
	       newest->to > newest->from;
}

/* Returns the first reason to drop the entry, or COUNT_BRANCHES to keep it. */
INLINE enum counter judge(const struct sample *sample, const struct entry *entry, bool is_newest)
{
	if (unlikely(!entry->from || !entry->to))
		return DROP_EMPTY;
	if (unlikely(entry->spec == SPEC_WRONG_PATH))
		return DROP_WRONG_PATH;
	if (unlikely((entry->from >= kernel_start || entry->to >= kernel_start) &&
		     (sample->flags & SAMPLE_USER_ONLY)))
		return DROP_PRIVILEGED;
	if (is_newest && is_duplicate(sample))
		return DROP_DUPLICATE;
	return COUNT_BRANCHES;
}

INLINE __u32 word_of(const struct entry *entry)
{
	return *(const __u32 __attribute__((may_alias)) *)(&entry->to + 1);
}

/*
 * Mixes an address for a step's hash. Multiplying carries a difference only upwards, so top bits
 * could cancel in a sum of products. All of a step's addresses but one are therefore scrambled.
 */
INLINE __u64 scramble(const struct sample_state *state, __u64 address)
{
	return __builtin_bswap64(address * state->factors[4]);
}

/*
 * A step's hash is a sum of products with random odd factors, which the CPU can work on all at
 * once. `timing` has the edge's TRAIT_TIMED and the range's bucket. `from` and `next_from` are
 * scrambled.
 */
INLINE __u64 step_hash(const struct sample_state *state, __u64 seed, const struct entry *entry,
		       __u32 timing, __u64 from, __u64 next_from)
{
	__u32 key = (word_of(entry) & (WORD_FLAGS | WORD_TYPE | WORD_SPEC)) | timing;

	return __builtin_bswap64(seed + key * state->factors[0] + from * state->factors[1] +
				 entry->to * state->factors[2] + next_from * state->factors[3]);
}
