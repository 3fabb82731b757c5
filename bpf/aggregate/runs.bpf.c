/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The aggregator's inner loop, which counts a branch record's entries in runs.
 *
 * Most entries follow a kept one, leave the callers as they are, and repeat a step that the table
 * has. A run counts those with no call and applies no rule: a step's hash covers all that the rules
 * ask about, so an entry that finds a record has passed them before. The first entry that is any
 * different ends the run, and goes to count_entry.
 *
 * What the loops work out goes to the sample_state at once, or clang would spill it before each way
 * out.
 */
#include "bpf/aggregate/callers.h"
#include "bpf/aggregate/steps.h"

#define WORD_FEW_CYCLES ((TIMINGS - 1) << WORD_CYCLES_SHIFT)
#define WORD_MANY_CYCLES (WORD_CYCLES & ~WORD_FEW_CYCLES)

/* The types from BRANCH_CALL on may change the callers. */
#define WORD_MOVING_TYPES (WORD_TYPE & ~((BRANCH_CALL - 1) << WORD_TYPE_SHIFT))

/* A run sums its cycles and three counts in one word. These are the counts' units. */
#define SUM_MISPREDICTED (1 << 15)
#define SUM_PREDICTED (1 << 20)
#define SUM_ENTRY (1 << 25)
_Static_assert((TIMINGS - 1) * RUN_LENGTH < SUM_MISPREDICTED && RUN_LENGTH < 1 << 5,
	       "no part of the sum overflows into the next");

struct pass {
	struct sample *sample;
	struct sample_state *state;
	void *table;
	void *index; /* this CPU's hash index */
};

INLINE __u32 few_cycles(__u32 word)
{
	return (word & WORD_FEW_CYCLES) >> WORD_CYCLES_SHIFT;
}

/* Returns what an entry adds to a run's counts. One product moves both flags to their units. */
INLINE __u32 counts_of(__u32 word)
{
	__u32 spread = (word & (WORD_MISPREDICTED | WORD_PREDICTED)) *
		       (SUM_MISPREDICTED / WORD_MISPREDICTED + SUM_PREDICTED / WORD_PREDICTED);

	return (spread & (SUM_MISPREDICTED | SUM_PREDICTED)) | SUM_ENTRY;
}

/*
 * Returns the bucket's first slot if that has the hash's tag, and otherwise its second. It chooses
 * by arithmetic, since a branch would be mispredicted, and would double the verifier's paths.
 */
INLINE __u32 likely_slot(const struct bucket *bucket, __u64 hash)
{
	const __u64 tag_bits = 32 - SLOT_OFFSET_BITS;
	__u64 differs = (bucket->slots[0] >> SLOT_OFFSET_BITS) ^ (hash >> (64 - tag_bits));

	pin(differs);
	differs = (differs + (1 << tag_bits) - 1) >> tag_bits;

	/* The mask is for the verifier of Linux 6.1, which loses a number's bounds at an XOR. */
	return bucket->slots[differs & 1];
}

/*
 * Looks up the entries after `kept`, each in the front of its bucket. With no other work in
 * between, the CPU waits for several lines of the index at once.
 */
INLINE void plan_run(const struct pass pass, const struct entry *kept, __u64 left)
{
	const __u32 unusual = WORD_MANY_CYCLES | (caller_limit ? WORD_MOVING_TYPES : 0);
	const __u64 bucket_mask = (layout.buckets - 1) * sizeof(struct bucket);
	__u32 range_timing = timings[few_cycles(word_of(kept))];
	__u64 range_end = scramble(pass.state, kept->from);
	struct run *run = &pass.state->run;

#pragma unroll
	for (__u32 i = 0; i < RUN_LENGTH; i++) {
		__u32 word = word_of(&kept[i + 1]), timing = timings[few_cycles(word)];
		const struct bucket *bucket;
		__u64 from, hash;

		if (unlikely(i >= left || (word & unusual)))
			return;

		from = scramble(pass.state, kept[i + 1].from);
		hash = step_hash(pass.state, run->seed, &kept[i + 1],
				 (timing & TRAIT_TIMED) | (range_timing & TRAIT_BUCKET_MASK), from,
				 range_end);
		bucket = pass.index + (hash & bucket_mask);
		run->hashes[i] = hash;
		run->slots[i] = likely_slot(bucket, hash);
		run->planned = i + 1;
		range_timing = timing;
		range_end = from;
	}
}

INLINE void count_run(const struct pass pass, const struct entry *kept)
{
	const __u64 last = layout.size - sizeof(struct step_record), time = pass.sample->time;
	__u64 cycles = few_cycles(word_of(kept));
	struct run *run = &pass.state->run;
	const __u32 planned = run->planned;

#pragma unroll
	for (__u32 i = 0; i < RUN_LENGTH; i++) {
		__u64 offset = run->slots[i] % (1 << SLOT_OFFSET_BITS) * 8;
		struct step_record *step;
		__u32 word;

		pin(offset);
		if (unlikely(i >= planned || offset > last))
			return;
		step = pass.table + offset;
		if (unlikely(step->record.hash != run->hashes[i] || step->count == STEP_COUNT_FULL))
			return;

		word = word_of(&kept[i + 1]);
		step->count++;
		step->range_cycles += cycles;
		cycles = few_cycles(word);
		step->cost += cycles;
		run->sum += counts_of(word) + cycles;
		span_extend(&step->seen, time);
	}
}

/* Counts one run, and returns the number of entries in it. */
INLINE __u32 take_run(const struct pass pass)
{
	struct sample_state *state = pass.state;
	const struct entry *kept = &BOUNDED(pass.sample->entries, state->position - 1);
	__u64 *counters = state->counters.count;
	__u32 sum;

	if (!state->has_range || (state->flags & (SAMPLE_COUNTERS | SAMPLE_CALL_STACK)) ||
	    (word_of(kept) & WORD_MANY_CYCLES))
		return 0;

	state->run.planned = 0;
	state->run.sum = 0;
	plan_run(pass, kept, pass.sample->entry_count - state->position);
	barrier();
	count_run(pass, kept);
	barrier();

	if (pass.sample->weight)
		__builtin_memcpy(&BOUNDED(state->steps, state->position), state->run.slots,
				 sizeof(state->run.slots));

	sum = state->run.sum;
	counters[COUNT_CYCLES] += sum % SUM_MISPREDICTED;
	counters[COUNT_MISPREDICTED] += sum % SUM_PREDICTED / SUM_MISPREDICTED;
	counters[COUNT_PREDICTED] += sum % SUM_ENTRY / SUM_PREDICTED;
	counters[COUNT_BRANCHES] += sum / SUM_ENTRY;
	state->position += sum / SUM_ENTRY;
	return sum / SUM_ENTRY;
}

/* The context is void *, since clang 14 would otherwise give its members' types no size in BTF. */
static long take_turn(__u32 turn, void *context)
{
	const struct pass pass = *(const struct pass *)context;

	(void)turn;
	if (take_run(pass) < RUN_LENGTH && pass.state->position < pass.sample->entry_count)
		count_entry(pass.sample, pass.state);
	return pass.state->position < pass.sample->entry_count ? LOOP_NEXT : LOOP_STOP;
}

GLOBAL int count_entries(struct sample *sample, struct sample_state *state)
{
	struct pass pass = { .sample = sample,
			     .state = state,
			     .table = state ? table_of(state) : NULL };

	if (!sample || !state || !pass.table)
		return 0;
	pass.index = table_at(pass.table, state->index_at, layout.buckets * sizeof(struct bucket));
	if (!pass.index)
		return 0;

	state->position = 0;
	state->has_range = false;
	state->callers = 0;
	state->range_callers = 0;
	state->step_seed =
		hash_add(hash_add(hash_start(state, RECORD_STEP), state->flags), sample->mappings);
#pragma unroll
	for (int i = 0; i < STEP_FACTORS; i++)
		state->factors[i] = step_factors[i] | 1;

	/* The newest entry follows no other, so it is in no run. */
	if (sample->entry_count)
		count_entry(sample, state);
	if (sample->entry_count > 1)
		bpf_loop(sample->entry_count, take_turn, &pass, 0);
	return 0;
}
