/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Applies the counting rules to one entry of a branch record, and counts it as a step. */
#include "callers.h"
#include "stages.h"
#include "traits.h"

const volatile __u64 kernel_start = 1ULL << 63;

/* Skylake can record its newest branch twice. A backward branch may really have run twice. */
static __always_inline bool is_duplicate(const struct sample *sample)
{
	const struct entry *newest = &sample->entries[0], *before = &sample->entries[1];

	return !(sample->flags & SAMPLE_FILTERED) && sample->entry_count > 1 &&
	       newest->from == before->from && newest->to == before->to &&
	       newest->to > newest->from;
}

/* The first reason to drop the entry, or COUNT_BRANCHES. */
static __always_inline enum counter judge(const struct sample *sample, const struct entry *entry,
					  __u32 index)
{
	if (!entry->from || !entry->to)
		return DROP_EMPTY;
	if (entry->spec == SPEC_WRONG_PATH)
		return DROP_WRONG_PATH;
	if ((sample->flags & SAMPLE_USER_ONLY) &&
	    (entry->from >= kernel_start || entry->to >= kernel_start))
		return DROP_PRIVILEGED;
	if (index == 0 && is_duplicate(sample))
		return DROP_DUPLICATE;
	return COUNT_BRANCHES;
}

/* The number of bits in `cycles`, found without branches: they would be mispredicted. */
static __always_inline __u64 bucket_of_cycles(__u64 cycles)
{
	__u64 bucket = (CYCLES_SATURATED - 1 - cycles) >> 63;

#pragma unroll
	for (int bits = 8; bits; bits /= 2) {
		__u64 high = ((1ULL << bits) - 1 - cycles) >> 63;

		pin(high);
		cycles >>= high * bits;
		bucket += high * bits;
	}
	return bucket + cycles;
}

static __always_inline __u32 edge_traits(const struct entry *entry)
{
	__u32 traits = entry->type | entry->mispredicted * TRAIT_MISPREDICTED |
		       entry->predicted * TRAIT_PREDICTED |
		       entry->in_transaction * TRAIT_IN_TRANSACTION |
		       entry->aborted * TRAIT_ABORTED;

	return entry->cycles ? traits | TRAIT_TIMED : traits;
}

/* An entry's cycles and counters belong to the range that leads up to it. */
static __always_inline __u32 range_traits(const struct entry *entry, __u32 flags)
{
	__u32 traits = entry->cycles ? bucket_of_cycles(entry->cycles) << TRAIT_BUCKET_SHIFT : 0;

	if (flags & SAMPLE_COUNTERS)
		traits |= TRAIT_COUNTED | entry->counters << TRAIT_COUNTERS_SHIFT;
	return traits;
}

/* Gives 0 if there is no room. */
__noinline int count_step(struct tally *tally, const struct entry *entry, __u32 callers,
			  __u32 range_callers, __u64 time)
{
	void *table = tally ? table_of(tally) : NULL;
	struct step_record *step;
	__u32 traits, offset;
	__u64 hash;

	if (!table || !entry)
		return 0;

	traits = edge_traits(entry) | tally->next_traits;
	hash = hash_add(hash_start(tally, RECORD_STEP), (__u64)callers << 32 | range_callers);
	hash = hash_add(hash_add(hash, entry->from), entry->to);
	hash = hash_add(hash_add(hash, tally->next_from), (__u64)tally->flags << 32 | traits);

	offset = record_find(table, tally, hash);
	step = TABLE_AT(table, offset, struct step_record);
	if (!offset || !step || step->count == (__u32)-1) {
		offset = record_append(tally, hash, RECORD_STEP, sizeof(*step));
		step = TABLE_AT(table, offset, struct step_record);
		if (!offset || !step)
			return 0;
		step->seen.first = time;
		step->from = entry->from;
		step->to = entry->to;
		step->next_from = tally->next_from;
		step->callers = callers;
		step->range_callers = range_callers;
		step->traits = traits;
	}

	span_extend(&step->seen, time);
	step->count++;
	step->cycles += entry->cycles;
	step->range_cycles += tally->next_cycles;
	return 1;
}

/* An edge runs under the callers before it, and its range under those after it. */
static __always_inline bool count_under_callers(struct sample *sample, struct tally *tally,
						const struct entry *entry)
{
	int callers = 0, range_callers = 0;

	if (!tally->process)
		return false;

	if (caller_limit) {
		if (tally->next_from)
			range_callers = callers_at(sample, tally, entry->to);
		callers_undo(tally, entry);
		callers = callers_at(sample, tally, entry->from);
		if (callers == CALLERS_NO_ROOM || range_callers == CALLERS_NO_ROOM)
			return false;
	}
	return count_step(tally, entry, callers, range_callers, sample->time);
}

__noinline int count_entry(struct sample *sample, struct tally *tally, __u32 index)
{
	const struct entry *entry;
	enum counter verdict;

	if (!sample || !tally)
		return 0;

	entry = &BOUNDED(sample->entries, index);
	verdict = judge(sample, entry, index);
	if (verdict == COUNT_BRANCHES && !count_under_callers(sample, tally, entry))
		verdict = DROP_TABLE_FULL;

	tally->books.count[verdict]++;
	tally->next_from = 0;
	tally->next_cycles = 0;
	tally->next_traits = 0;
	if (verdict != COUNT_BRANCHES) {
		/* An entry that became a frame is that frame's call, counted or not. */
		if ((sample->flags & SAMPLE_CALL_STACK) && verdict != DROP_TABLE_FULL &&
		    is_call_site(entry))
			stack_pop(&tally->user);
		return 0;
	}

	tally->books.count[COUNT_MISPREDICTED] += entry->mispredicted;
	tally->books.count[COUNT_PREDICTED] += entry->predicted;
	tally->books.count[COUNT_CYCLES] += entry->cycles;
	if (!(sample->flags & SAMPLE_FILTERED)) {
		tally->next_from = entry->from;
		tally->next_cycles = entry->cycles;
		tally->next_traits = range_traits(entry, sample->flags);
	}
	return 0;
}
