/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Applies the counting rules to the entries of a branch record, and counts each as a step.
 *
 * This is the aggregator's inner loop. An entry that is kept, changes no caller and finds its
 * record at the first try makes no call.
 */
#include "callers.h"
#include "stages.h"
#include "traits.h"

/* More entries to a callback spread its cost, and the verifier checks each of them apart. */
#define ENTRIES_PER_TURN 4

/* Traits share a word of the hash with an address, at the end where addresses differ least. */
#define TRAITS_IN_HASH (64 - TRAIT_BITS)

#define STEP_COUNT_FULL ((__u32)-1)

const volatile __u64 kernel_start = 1ULL << 63;

struct pass {
	struct sample *sample;
	struct tally *tally;
	void *table;
};

/* Skylake can record its newest branch twice. A backward branch may really have run twice. */
static __always_inline bool is_duplicate(const struct sample *sample)
{
	const struct entry *newest = &sample->entries[0], *before = &sample->entries[1];

	return !(sample->flags & SAMPLE_FILTERED) && sample->entry_count > 1 &&
	       newest->from == before->from && newest->to == before->to &&
	       newest->to > newest->from;
}

/* The first reason to drop the entry, or COUNT_BRANCHES. */
static __always_inline enum counter judge(const struct pass *pass, const struct entry *entry,
					  bool is_newest)
{
	__u64 highest = pass->tally->highest_address;

	/* Less 1, an address of 0 is too high as well. */
	if (unlikely(entry->from - 1 >= highest || entry->to - 1 >= highest)) {
		if (!entry->from || !entry->to)
			return DROP_EMPTY;
		return entry->spec == SPEC_WRONG_PATH ? DROP_WRONG_PATH : DROP_PRIVILEGED;
	}
	if (unlikely(entry->spec == SPEC_WRONG_PATH))
		return DROP_WRONG_PATH;
	if (unlikely(is_newest) && is_duplicate(pass->sample))
		return DROP_DUPLICATE;
	return COUNT_BRANCHES;
}

/* A table, since branches would be mispredicted. */
static const __u8 bit_counts[256] SEC(".rodata") = {
	[1] = 1,         [2 ... 3] = 2,   [4 ... 7] = 3,    [8 ... 15] = 4,
	[16 ... 31] = 5, [32 ... 63] = 6, [64 ... 127] = 7, [128 ... 255] = 8,
};

static __always_inline __u32 bucket_of_cycles(__u64 cycles)
{
	if (likely(cycles < sizeof(bit_counts)))
		return BOUNDED(bit_counts, cycles);
	return cycles == CYCLES_SATURATED ? BUCKET_SATURATED : 8 + BOUNDED(bit_counts, cycles >> 8);
}

/* The four bits from `mispredicted` to `aborted`, which the traits have in the same order. */
static __always_inline __u64 flags_of(const struct entry *entry)
{
	return ((const __u8 *)entry)[offsetof(struct entry, to) + sizeof(entry->to)] & 0xf;
}

static __always_inline __u32 traits_of(const struct tally *tally, const struct entry *entry)
{
	__u32 timed = (0 - (__u64)entry->cycles) >> 63;

	return entry->type | flags_of(entry) * TRAIT_MISPREDICTED | timed * TRAIT_TIMED |
	       tally->next_traits;
}

/* An entry's cycles and counters belong to the range that leads up to it. */
static __always_inline void begin_range(struct tally *tally, const struct entry *entry)
{
	__u32 traits = bucket_of_cycles(entry->cycles) << TRAIT_BUCKET_SHIFT;

	if (unlikely(tally->flags & (SAMPLE_FILTERED | SAMPLE_COUNTERS))) {
		if (tally->flags & SAMPLE_FILTERED)
			return;
		traits |= TRAIT_COUNTED | entry->counters << TRAIT_COUNTERS_SHIFT;
	}
	tally->next_from = entry->from;
	tally->next_cycles = entry->cycles;
	tally->next_traits = traits;
}

static __always_inline void seed_steps(struct tally *tally, __u32 callers, __u32 range_callers)
{
	tally->callers = callers;
	tally->range_callers = range_callers;
	tally->step_seed =
		hash_add(hash_start(tally, RECORD_STEP), (__u64)callers << 32 | range_callers);
	tally->step_seed = hash_add(tally->step_seed, tally->flags);
}

/*
 * An edge runs under the callers before it, and its range under those after it. Gives 0 if there
 * is no room.
 */
__noinline int find_callers(struct sample *sample, struct tally *tally, const struct entry *entry)
{
	int callers, range_callers = 0;
	bool in_kernel;

	if (!sample || !tally || !entry || !tally->process)
		return 0;

	tally->steady_size = 0;
	if (tally->next_from)
		range_callers = callers_at(sample, tally, entry->to);
	callers_undo(tally, entry);
	callers = callers_at(sample, tally, entry->from);
	if (!tally->next_from)
		range_callers = callers;
	seed_steps(tally, callers, range_callers);

	if (callers == CALLERS_NO_ROOM || range_callers == CALLERS_NO_ROOM)
		return 0;

	in_kernel = entry->from >= kernel_start;
	tally->steady_start = in_kernel ? kernel_start : 0;
	tally->steady_size = in_kernel ? 0 - kernel_start : kernel_start;
	return 1;
}

/* Whether the entry, and its range, ran under the callers of the last one's edge. */
static __always_inline bool keeps_callers(const struct tally *tally, const struct entry *entry)
{
	return (tally->steady_types >> entry->type & 1) &&
	       entry->from - tally->steady_start < tally->steady_size &&
	       entry->to - tally->steady_start < tally->steady_size;
}

/* Gives the offset of the step's record, or 0 if there is no room. */
__noinline int claim_step(struct tally *tally, const struct entry *entry, __u64 hash, __u64 time)
{
	void *table = tally ? table_of(tally) : NULL;
	struct step_record *step;
	__u32 offset;

	if (!table || !entry || !tally->process)
		return 0;

	offset = record_find(table, tally, hash);
	step = TABLE_AT(table, offset, struct step_record);
	if (offset && step && step->count != STEP_COUNT_FULL)
		return (int)offset;

	offset = record_append(tally, hash, RECORD_STEP, sizeof(*step));
	step = TABLE_AT(table, offset, struct step_record);
	if (!offset || !step)
		return 0;
	step->seen.first = time;
	step->from = entry->from;
	step->to = entry->to;
	step->next_from = tally->next_from;
	step->callers = tally->callers;
	step->range_callers = tally->range_callers;
	step->traits = traits_of(tally, entry);
	return (int)offset;
}

/* Gives false if there is no room. */
static __always_inline bool count_step(const struct pass *pass, const struct entry *entry)
{
	struct tally *tally = pass->tally;
	struct step_record *step;
	__u64 hash;

	if (caller_limit && !keeps_callers(tally, entry)) {
		if (!find_callers(pass->sample, tally, entry))
			return false;
	} else if (caller_limit && tally->range_callers != tally->callers) {
		seed_steps(tally, tally->callers, tally->callers);
	}

	hash = hash_add(hash_add(tally->step_seed, entry->from), entry->to);
	hash = hash_add(hash, tally->next_from ^ (__u64)traits_of(tally, entry) << TRAITS_IN_HASH);
	step = record_guess(pass->table, tally, hash, sizeof(*step));
	if (unlikely(!step || step->count == STEP_COUNT_FULL)) {
		__u32 offset = claim_step(tally, entry, hash, pass->sample->time);

		step = TABLE_AT(pass->table, offset, struct step_record);
		if (!offset || !step)
			return false;
	}

	span_extend(&step->seen, pass->sample->time);
	step->count++;
	step->cycles += entry->cycles;
	step->range_cycles += tally->next_cycles;
	return true;
}

__noinline int drop_entry(struct tally *tally, const struct entry *entry, enum counter reason)
{
	if (!tally || !entry || reason >= COUNTER_COUNT)
		return 0;

	tally->books.count[reason]++;
	tally->next_from = 0;
	tally->next_cycles = 0;
	tally->next_traits = 0;

	/* An entry that became a frame is that frame's call, counted or not. */
	if ((tally->flags & SAMPLE_CALL_STACK) && reason != DROP_TABLE_FULL && is_call_site(entry))
		stack_pop(&tally->user);
	return 0;
}

static __always_inline void count_entry(const struct pass *pass, const struct entry *entry,
					bool is_newest)
{
	enum counter verdict = judge(pass, entry, is_newest);
	struct tally *tally = pass->tally;

	if (unlikely(verdict != COUNT_BRANCHES || !count_step(pass, entry))) {
		drop_entry(tally, entry, verdict == COUNT_BRANCHES ? DROP_TABLE_FULL : verdict);
		return;
	}

	BOUNDED(tally->outcomes, flags_of(entry))++;
	tally->books.count[COUNT_CYCLES] += entry->cycles;
	begin_range(tally, entry);
}

/* The callback takes it as void *, for the reason given in frames.bpf.c. */
static long take_turn(__u32 turn, void *context)
{
	const struct pass pass = *(const struct pass *)context;
	__u64 first = (__u64)turn * ENTRIES_PER_TURN, count = pass.sample->entry_count - first;
	const struct entry *entry;

	pin(first);
	if (first > SAMPLE_MAX_ENTRIES - ENTRIES_PER_TURN)
		return LOOP_STOP;

	entry = &pass.sample->entries[first];
#pragma unroll
	for (__u32 i = 0; i < ENTRIES_PER_TURN; i++) {
		if (i >= count)
			return LOOP_STOP;
		count_entry(&pass, entry + i, first + i == 0);
	}
	return LOOP_NEXT;
}

__noinline int count_entries(struct sample *sample, struct tally *tally)
{
	struct pass pass = { sample, tally, tally ? table_of(tally) : NULL };
	const __u32 *outcomes;

	if (!sample || !tally || !pass.table)
		return 0;

	tally->highest_address = sample->flags & SAMPLE_USER_ONLY ? kernel_start - 1 : ~0ULL;
	tally->next_from = 0;
	tally->next_cycles = 0;
	tally->next_traits = 0;
	tally->steady_size = 0;
	__builtin_memset(tally->outcomes, 0, sizeof(tally->outcomes));
	seed_steps(tally, 0, 0);
	bpf_loop((sample->entry_count + ENTRIES_PER_TURN - 1) / ENTRIES_PER_TURN, take_turn, &pass,
		 0);

	outcomes = tally->outcomes;
	tally->books.count[COUNT_BRANCHES] = outcomes[0] + outcomes[1] + outcomes[2] + outcomes[3];
	tally->books.count[COUNT_MISPREDICTED] = outcomes[1] + outcomes[3];
	tally->books.count[COUNT_PREDICTED] = outcomes[2] + outcomes[3];
	return 0;
}
