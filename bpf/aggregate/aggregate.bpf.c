/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The one aggregator, which every source calls with a filled struct sample.
 *
 * It counts the sample's entries as steps under their callers, the sample under its stack, and
 * accounts for every entry as a branch or as a drop. It reads nothing but the sample, so a
 * recording takes the same path as an interrupt. It takes no lock and calls no helper that could
 * fail in an NMI, apart from the request for an early drain.
 */
#include "bpf/aggregate/callers.h"
#include "bpf/aggregate/stages.h"

struct generation_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
};

/* Each of these two maps holds the number of its generation. */
struct generation_map generation_0 SEC(".maps");
struct generation_map generation_1 SEC(".maps");

/*
 * A map of maps, where a variable would seem to do: the kernel finishes an update of this one only
 * when every program that could have seen the old value has returned. To spare the start that
 * wait, it begins empty, which stands for generation 0.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct generation_map);
} current_generation SEC(".maps");

struct register_pass {
	struct sample *sample;
	struct sample_state *state;
};

/*
 * Counts the sample under OTHER_THREADS once a drain is overdue, since each thread name takes
 * records of its own. Names are thus lost before any count is.
 */
INLINE void give_up_thread(struct sample *sample, const struct table_head *head)
{
	const __u64 *comm = (const __u64 *)sample->comm, *thread = (const __u64 *)sample->thread;

	if (drain_is_overdue(head) && ((comm[0] ^ thread[0]) | (comm[1] ^ thread[1])))
		__builtin_memcpy(sample->thread, (char[COMM_SIZE]){ OTHER_THREADS }, COMM_SIZE);
}

/* Sets state->process to the record of the sample's process, unless the table has no room. */
INLINE void claim_process(struct sample *sample, struct sample_state *state)
{
	void *table = table_of(state);
	struct process_record *process;
	__u32 offset;
	__u64 hash;

	if (!table)
		return;

	give_up_thread(sample, table);
	hash = hash_start(state, RECORD_PROCESS);
#pragma unroll
	for (unsigned int i = 0; i < sizeof(sample->process) / sizeof(__u64); i++)
		hash = hash_add(hash, ((const __u64 *)&sample->process)[i]);
#pragma unroll
	for (unsigned int i = 0; i < sizeof(sample->comm) / sizeof(__u64); i++) {
		hash = hash_add(hash, ((const __u64 *)sample->comm)[i]);
		hash = hash_add(hash, ((const __u64 *)sample->thread)[i]);
	}

	offset = record_find(table, state, hash);
	if (!offset)
		offset = record_append(state, hash, RECORD_PROCESS, sizeof(*process));
	process = TABLE_AT(table, offset, struct process_record);
	if (!offset || !process)
		return;

	if (!process->counters.count[COUNT_SAMPLES]) {
		process->key = sample->process;
		process->first_time = sample->time;
		__builtin_memcpy(process->comm, sample->comm, sizeof(process->comm));
		__builtin_memcpy(process->thread, sample->thread, sizeof(process->thread));
	}
	state->process = offset;
}

INLINE void close_counters(struct sample_state *state)
{
	struct table_head *head = table_of(state);
	struct process_record *process;

	if (!head)
		return;

	state->counters.count[COUNT_APPROXIMATE] = state->approximate;
	process = TABLE_AT(head, state->process, struct process_record);
	if (state->process && process) {
#pragma unroll
		for (int i = 0; i < COUNTER_COUNT; i++)
			process->counters.count[i] += state->counters.count[i];
	} else {
#pragma unroll
		for (int i = 0; i < COUNTER_COUNT; i++)
			__sync_fetch_and_add(&head->unattributed.count[i],
					     state->counters.count[i]);
	}
}

INLINE void open_counters(const struct sample *sample, struct sample_state *state)
{
	state->counters = (struct counters){};
	state->counters.count[COUNT_SAMPLES] = 1;
	state->counters.count[COUNT_PERIOD] = sample->period;
	state->counters.count[COUNT_ENTRIES] =
		(__u64)sample->entry_count + sample->surplus_entries + sample->repeated_entries;
	state->counters.count[DROP_TABLE_FULL] = sample->surplus_entries;
	state->counters.count[DROP_DUPLICATE] = sample->repeated_entries;
	state->flags = sample->flags & ~SAMPLE_STACK_CUT;
	state->approximate = false;
	state->weight = 0;
}

static long next_register(__u32 number, struct register_pass *pass)
{
	count_register(pass->sample, pass->state, number);
	return LOOP_NEXT;
}

/* Returns the number of the table being counted into. A sample must ask only once. */
INLINE int table_generation(void)
{
	const __u32 zero = 0;
	void *map = bpf_map_lookup_elem(&current_generation, &zero);
	__u32 *generation = map ? bpf_map_lookup_elem(map, &zero) : NULL;

	return generation ? (int)*generation : 0;
}

GLOBAL int aggregate_begin(struct sample *sample, struct sample_state *state, __u32 shard)
{
	if (!sample || !state)
		return 0;

	state->generation = table_generation();
	state->index_at =
		sizeof(struct table_head) + shard * layout.buckets * sizeof(struct bucket);
	state->bucket_mask = (layout.buckets - 1) * sizeof(struct bucket);
	state->account = hash_add(hash_seed, sample->process.pid);
	state->process = 0;
	open_counters(sample, state);
	return 0;
}

GLOBAL int aggregate_before_entries(struct sample *sample, struct sample_state *state)
{
	if (!sample || !state)
		return 0;

	claim_process(sample, state);
	if (sample->flags & SAMPLE_CALL_STACK)
		frames_from_entries(sample);
	if (caller_limit)
		callers_begin(sample, state);
	return 0;
}

GLOBAL int aggregate_after_entries(struct sample *sample, struct sample_state *state)
{
	struct register_pass pass = { sample, state };

	if (!sample || !state)
		return 0;

	state->flags = sample->flags;
	count_stack(sample, state);
	if (sample->register_mask)
		bpf_loop(REGISTER_COUNT, next_register, &pass, 0);
	close_counters(state);
	return 0;
}
