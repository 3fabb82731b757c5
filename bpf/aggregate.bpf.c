/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The one aggregator, which every source calls with a filled struct sample.
 *
 * It counts the sample's entries as steps under their callers, the sample under its stack, and
 * books every entry as a branch or as a drop. It reads nothing but the sample, so a recording
 * takes the same path as an interrupt. It takes no lock and calls no helper that could fail in an
 * NMI, apart from the request for an early drain.
 */
#include "callers.h"
#include "stages.h"

struct register_pass {
	struct sample *sample;
	struct tally *tally;
};

/* Sets tally->process, unless there is no room. */
__noinline int claim_process(struct sample *sample, struct tally *tally)
{
	void *table = tally ? table_of(tally) : NULL;
	struct process_record *process;
	__u32 offset;
	__u64 hash;

	if (!sample || !table)
		return 0;

	hash = hash_start(tally, RECORD_PROCESS);
#pragma unroll
	for (unsigned int i = 0; i < sizeof(sample->process) / sizeof(__u64); i++)
		hash = hash_add(hash, ((const __u64 *)&sample->process)[i]);
#pragma unroll
	for (unsigned int i = 0; i < sizeof(sample->comm) / sizeof(__u64); i++)
		hash = hash_add(hash, ((const __u64 *)sample->comm)[i]);

	offset = record_find(table, tally, hash);
	if (!offset)
		offset = record_append(tally, hash, RECORD_PROCESS, sizeof(*process));
	process = TABLE_AT(table, offset, struct process_record);
	if (!offset || !process)
		return 0;

	if (!process->counters.count[COUNT_SAMPLES]) {
		process->key = sample->process;
		process->first_time = sample->time;
		__builtin_memcpy(process->comm, sample->comm, sizeof(process->comm));
	}
	tally->process = offset;
	return 0;
}

__noinline int close_counters(struct tally *tally)
{
	struct table_head *head = tally ? table_of(tally) : NULL;
	struct process_record *process;

	if (!head)
		return 0;

	tally->counters.count[COUNT_APPROXIMATE] = tally->approximate;
	process = TABLE_AT(head, tally->process, struct process_record);
	if (tally->process && process) {
#pragma unroll
		for (int i = 0; i < COUNTER_COUNT; i++)
			process->counters.count[i] += tally->counters.count[i];
	} else {
#pragma unroll
		for (int i = 0; i < COUNTER_COUNT; i++)
			__sync_fetch_and_add(&head->unattributed.count[i],
					     tally->counters.count[i]);
	}
	return 0;
}

static __always_inline void open_counters(const struct sample *sample, struct tally *tally)
{
	tally->counters = (struct counters){};
	tally->counters.count[COUNT_SAMPLES] = 1;
	tally->counters.count[COUNT_PERIOD] = sample->period;
	tally->counters.count[COUNT_ENTRIES] = (__u64)sample->entry_count + sample->surplus_entries;
	tally->counters.count[DROP_TABLE_FULL] = sample->surplus_entries;
	tally->flags = sample->flags & ~SAMPLE_STACK_CUT;
	tally->approximate = false;
}

static long next_register(__u32 number, struct register_pass *pass)
{
	count_register(pass->sample, pass->tally, number);
	return LOOP_NEXT;
}

__noinline int aggregate_begin(struct sample *sample, struct tally *tally, __u32 shard)
{
	if (!sample || !tally)
		return 0;

	tally->generation = table_generation();
	tally->index_at =
		sizeof(struct table_head) + shard * layout.buckets * sizeof(struct bucket);
	tally->bucket_mask = (layout.buckets - 1) * sizeof(struct bucket);
	tally->account = hash_add(hash_seed, sample->process.pid);
	tally->process = 0;
	open_counters(sample, tally);
	return 0;
}

__noinline int aggregate_sample(struct sample *sample, struct tally *tally)
{
	struct register_pass pass = { sample, tally };

	if (!sample || !tally)
		return 0;

	claim_process(sample, tally);
	if (sample->flags & SAMPLE_CALL_STACK)
		frames_from_entries(sample);
	if (caller_limit)
		callers_begin(sample, tally);
	count_entries(sample, tally);

	tally->flags = sample->flags;
	count_stack(sample, tally);
	if (sample->register_mask)
		bpf_loop(REGISTER_COUNT, next_register, &pass, 0);
	close_counters(tally);
	return 0;
}
