/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Applies the counting rules to one entry of a branch record, and counts it as a step. */
#include "bpf/aggregate/steps.h"

#include "bpf/aggregate/callers.h"

#define TIMING(bucket) (TRAIT_TIMED | (bucket) << TRAIT_BUCKET_SHIFT)

struct range {
	__u64 end; /* 0 if there is no range */
	__u32 cycles;
	__u32 traits;
};

const volatile __u64 kernel_start = 1ULL << 63;

/* Maps cycles to timing traits. A table avoids a search, whose branches would be mispredicted. */
const __u16 timings[TIMINGS] SEC(".rodata") = {
	[1] = TIMING(1),           [2 ... 3] = TIMING(2),
	[4 ... 7] = TIMING(3),     [8 ... 15] = TIMING(4),
	[16 ... 31] = TIMING(5),   [32 ... 63] = TIMING(6),
	[64 ... 127] = TIMING(7),  [128 ... 255] = TIMING(8),
	[256 ... 511] = TIMING(9), [512 ... 1023] = TIMING(10),
};

INLINE __u32 timing_of(__u64 cycles)
{
	if (likely(cycles < TIMINGS))
		return BOUNDED(timings, cycles);
	if (cycles == CYCLES_SATURATED)
		return TIMING(BUCKET_SATURATED);
	return BOUNDED(timings, cycles >> 8) + (8 << TRAIT_BUCKET_SHIFT);
}

/* An edge counts under the callers before the branch, and its range under those after it. */
INLINE bool find_callers(struct sample *sample, struct sample_state *state,
			 const struct entry *entry)
{
	int callers, range_callers = 0;

	if (state->has_range)
		range_callers = callers_at(sample, state, entry->to);
	callers_undo(sample, state, entry);
	callers = callers_at(sample, state, entry->from);
	if (!state->has_range)
		range_callers = callers;

	state->callers = callers;
	state->range_callers = range_callers;
	return callers != CALLERS_NO_ROOM && range_callers != CALLERS_NO_ROOM;
}

/* Returns 1 for a kernel address if callers are counted, as it has a call stack of its own. */
INLINE __u64 side_of(__u64 address)
{
	return caller_limit && address >= kernel_start;
}

/*
 * Hashes everything that an entry's verdict and its step depend on, apart from the entry and its
 * range. runs.bpf.c skips the rules for a hash that it finds, so a new rule's inputs must go in
 * here.
 */
INLINE __u64 seed_of(const struct sample_state *state, __u32 range_callers, __u32 counters,
		     __u64 from, __u64 to)
{
	__u64 setting = counters | side_of(from) | side_of(to) << 1 | state->approximate << 2;

	return hash_add(hash_add(state->step_seed, setting),
			(__u64)state->callers << 32 | range_callers);
}

/* An entry's cycles and counters belong to the range that leads up to it. */
INLINE struct range range_after(const struct sample *sample, const struct sample_state *state)
{
	const struct entry *next = &BOUNDED(sample->entries, state->position - 1);
	struct range range = { 0 };

	if (!state->has_range)
		return range;

	range.end = next->from;
	range.cycles = next->cycles;
	range.traits = timing_of(next->cycles) & TRAIT_BUCKET_MASK;
	if (state->flags & SAMPLE_COUNTERS)
		range.traits |= TRAIT_COUNTED | next->counters << TRAIT_COUNTERS_SHIFT;
	return range;
}

/* Returns the offset of a new record for the step, or 0 if there is no room. */
GLOBAL int append_step(struct sample *sample, struct sample_state *state, __u64 hash)
{
	void *table = state ? table_of(state) : NULL;
	const struct entry *entry;
	struct step_record *step;
	struct range range;
	__u32 offset;

	if (!table || !sample)
		return 0;

	offset = record_append(state, hash, RECORD_STEP, sizeof(*step));
	step = TABLE_AT(table, offset, struct step_record);
	if (!offset || !step)
		return 0;

	entry = &BOUNDED(sample->entries, state->position);
	range = range_after(sample, state);
	step->seen.first = sample->time;
	step->from = entry->from;
	step->to = entry->to;
	step->next_from = range.end;
	step->callers = state->callers;
	step->range_callers = state->range_callers;
	step->traits = entry->type | (word_of(entry) & WORD_FLAGS) * TRAIT_MISPREDICTED |
		       (entry->cycles ? TRAIT_TIMED : 0) | range.traits;
	return (int)offset;
}

/* Adds the current entry to the record of its step. Returns false if there is no room. */
INLINE bool count_step(struct sample *sample, struct sample_state *state, const struct entry *entry)
{
	void *table = table_of(state);
	struct step_record *step;
	struct range range;
	__u32 timing, offset;
	__u64 hash;

	if (!table)
		return false;

	range = range_after(sample, state);
	timing = (entry->cycles ? TRAIT_TIMED : 0) | (range.traits & TRAIT_BUCKET_MASK);
	hash = seed_of(state, state->range_callers, range.traits & ~TRAIT_BUCKET_MASK, entry->from,
		       entry->to);
	hash = step_hash(state, hash, entry, timing, scramble(state, entry->from),
			 scramble(state, range.end));

	offset = record_find(table, state, hash);
	step = TABLE_AT(table, offset, struct step_record);
	if (unlikely(!offset || !step || step->count == STEP_COUNT_FULL)) {
		offset = append_step(sample, state, hash);
		step = TABLE_AT(table, offset, struct step_record);
		if (!offset || !step)
			return false;
	}

	BOUNDED(state->steps, state->position) = offset / 8;
	span_extend(&step->seen, sample->time);
	step->count++;
	step->cost += entry->cycles;
	step->range_cycles += range.cycles;
	return true;
}

INLINE void drop_entry(struct sample_state *state, const struct entry *entry, enum counter reason)
{
	state->counters.count[reason]++;
	state->has_range = false;
	BOUNDED(state->steps, state->position) = 0;

	/* In call-stack mode a call is also a frame, which must be popped even if it is dropped. */
	if ((state->flags & SAMPLE_CALL_STACK) && reason != DROP_TABLE_FULL && is_call_site(entry))
		stack_pop(&state->user);
}

INLINE void keep_entry(struct sample_state *state, const struct entry *entry)
{
	state->counters.count[COUNT_BRANCHES]++;
	state->counters.count[COUNT_MISPREDICTED] += entry->mispredicted;
	state->counters.count[COUNT_PREDICTED] += entry->predicted;
	state->counters.count[COUNT_CYCLES] += entry->cycles;
	state->has_range = !(state->flags & SAMPLE_FILTERED);
	state->run.seed = seed_of(state, state->callers, 0, entry->from, entry->from);
}

GLOBAL int count_entry(struct sample *sample, struct sample_state *state)
{
	const struct entry *entry;
	enum counter verdict;

	if (!sample || !state)
		return 0;

	entry = &BOUNDED(sample->entries, state->position);
	verdict = judge(sample, entry, state->position == 0);
	if (verdict != COUNT_BRANCHES)
		drop_entry(state, entry, verdict);
	else if (!state->process || (caller_limit && !find_callers(sample, state, entry)) ||
		 !count_step(sample, state, entry))
		drop_entry(state, entry, DROP_TABLE_FULL);
	else
		keep_entry(state, entry);
	state->position++;
	return 0;
}
