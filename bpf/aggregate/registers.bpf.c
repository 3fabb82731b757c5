/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Summarizes the PMU's registers by the instruction that was sampled. */
#include "bpf/aggregate/stages.h"

GLOBAL int count_register(struct sample *sample, struct sample_state *state, __u32 number)
{
	void *table = state ? table_of(state) : NULL;
	struct register_record *record;
	__u32 offset;
	__u64 hash;

	if (!sample || !table || !state->process || !(sample->register_mask >> number & 1))
		return 0;

	hash = hash_add(hash_add(hash_start(state, RECORD_REGISTER), sample->frames[0]), number);
	hash = hash_add(hash, sample->mappings);
	offset = record_find(table, state, hash);
	if (!offset)
		offset = record_append(state, hash, RECORD_REGISTER, sizeof(*record));
	record = TABLE_AT(table, offset, struct register_record);
	if (!offset || !record) {
		state->counters.count[COUNT_REGISTERS_LOST]++;
		return 0;
	}

	if (!record->summary.samples) {
		record->seen.first = sample->time;
		record->address = sample->frames[0];
		record->number = number;
	}
	span_extend(&record->seen, sample->time);
	register_summary_add(&record->summary,
			     register_summary_of(BOUNDED(sample->registers, number)));
	return 0;
}
