/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The replay source: user space fills a batch with recorded samples and test-runs this program.
 * It is never attached, and one thread runs it, so one tally and one shard are enough.
 */
#include "aggregate.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, REPLAY_BATCH);
	__type(key, __u32);
	__type(value, struct sample);
} replay_batch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct tally);
} replay_tally SEC(".maps");

struct progress {
	struct tally *tally;
	__u32 next;
};

static long replay_next(__u32 index, struct progress *progress)
{
	__u32 slot = progress->next;
	struct sample *sample = bpf_map_lookup_elem(&replay_batch, &slot);

	(void)index;
	if (!sample || table_wants_drain())
		return LOOP_STOP;

	aggregate_sample(sample, progress->tally, 0);
	progress->next++;
	return LOOP_NEXT;
}

/* Counts args[1] samples from slot args[0] on, or until a drain is due. Gives the next slot. */
SEC("raw_tp")
int replay(struct bpf_raw_tracepoint_args *context)
{
	const __u32 zero = 0;
	struct progress progress = {
		.tally = bpf_map_lookup_elem(&replay_tally, &zero),
		.next = context->args[0],
	};

	bpf_loop(context->args[1], replay_next, &progress, 0);
	return (int)progress.next;
}
