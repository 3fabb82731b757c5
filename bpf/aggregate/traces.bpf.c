/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts what only a look-ahead trace has: its weight, the order of its steps, and its stop. */
#include "bpf/aggregate/stages.h"
#include "traits.h"

struct trace_pass {
	struct sample_state *state;
	void *table;
	__u64 weight;
	__u64 copy; /* the offset of the trace's record; 0 if it has none */
};

/*
 * Rounds to a power of two, up or down at random so that the mean stays. Weights then take a few
 * bits each to store, and a sum's variance grows by an eighth at most.
 */
INLINE __u64 rounded(__u64 weight)
{
	__u64 below = weight >> 1;

#pragma unroll
	for (int shift = 1; shift < 64; shift *= 2)
		below |= below >> shift;
	return (below + 1) << ((bpf_get_prandom_u32() & below) < (weight & below));
}

static long weigh_step(__u32 position, void *context)
{
	const struct trace_pass *pass = context;
	__u32 offset = BOUNDED(pass->state->steps, position) % (1 << SLOT_OFFSET_BITS) * 8;
	struct step_record *step = TABLE_AT(pass->table, offset, struct step_record);
	__u32 *noted;

	if (!offset || !step)
		return LOOP_NEXT;
	step->traits |= TRAIT_WEIGHED;
	step->cost += pass->weight;

	noted = TABLE_AT(pass->table,
			 pass->copy + sizeof(struct trace_record) + position * sizeof(__u32),
			 __u32);
	if (pass->copy && noted)
		*noted = offset;
	return LOOP_NEXT;
}

/* Returns the offset of a record for the trace's steps, or 0. Counts have first call on the room.
 */
INLINE __u32 append_trace(const struct sample *sample, const struct trace_pass *pass)
{
	const __u32 size = sizeof(struct trace_record) + (sample->entry_count + 1) / 2 * 8;
	struct sample_state *state = pass->state;
	struct trace_record *record;
	__u32 offset = 0;

	if (state->counters.count[COUNT_BRANCHES] == sample->entry_count &&
	    !drain_is_overdue(pass->table))
		offset = record_append(state, 0, RECORD_TRACE, size);
	record = TABLE_AT(pass->table, offset, struct trace_record);
	if (!offset || !record) {
		state->counters.count[COUNT_TRACES_LOST]++;
		return 0;
	}

	record->weight = pass->weight;
	record->length = sample->entry_count;
	return offset;
}

GLOBAL int count_stop(struct sample *sample, struct sample_state *state, __u64 weight)
{
	void *table = state ? table_of(state) : NULL;
	struct stop_record *record;
	__u64 start, at_once, hash;
	__u32 offset;

	if (!sample || !table)
		return 0;

	at_once = !sample->entry_count;
	start = at_once ? sample->frames[0] : sample->entries[0].to;
	hash = hash_add(hash_add(hash_start(state, RECORD_STOP), start), sample->stopped_at);
	hash = hash_add(hash_add(hash, sample->trace_end << 1 | at_once), sample->mappings);
	offset = record_find(table, state, hash);
	if (!offset)
		offset = record_append(state, hash, RECORD_STOP, sizeof(*record));
	record = TABLE_AT(table, offset, struct stop_record);
	if (!offset || !record) {
		state->counters.count[COUNT_STOPS_LOST]++;
		return 0;
	}

	if (!record->count) {
		record->seen.first = sample->time;
		record->start = start;
		record->at = sample->stopped_at;
		record->end = sample->trace_end;
		record->at_once = at_once;
	}
	span_extend(&record->seen, sample->time);
	record->count++;
	record->weight += weight;
	return 0;
}

GLOBAL int keep_trace(struct sample *sample, struct sample_state *state)
{
	struct trace_pass pass = { .state = state, .table = state ? table_of(state) : NULL };

	if (!sample || !state || !pass.table || !state->process)
		return 0;

	pass.weight = state->weight = rounded(sample->weight);
	if (sample->stopped_at)
		count_stop(sample, state, pass.weight);
	if (!sample->entry_count)
		return 0;

	pass.copy = append_trace(sample, &pass);
	bpf_loop(sample->entry_count, weigh_step, &pass, 0);
	return 0;
}
