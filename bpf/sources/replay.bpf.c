/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The replay source: user space fills a batch with recorded samples and test-runs this program.
 * It is never attached, and one thread runs it, so one state and one shard are enough.
 */
#include "bpf/aggregate/records.h"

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
	__type(value, struct sample_state);
} replay_state SEC(".maps");

/*
 * Counts args[1] samples from slot args[0] on, or until a drain is due. Returns the next slot.
 *
 * The loop is a plain one, since a callback of bpf_loop would take one more call frame.
 */
SEC("raw_tp")
int replay(struct bpf_raw_tracepoint_args *context)
{
	const __u32 zero = 0, first = context->args[0], count = context->args[1];
	struct sample_state *state = bpf_map_lookup_elem(&replay_state, &zero);
	__u32 done;

#pragma nounroll
	for (done = 0; done < REPLAY_BATCH && done < count; done++) {
		__u32 slot = first + done;
		struct sample *sample = bpf_map_lookup_elem(&replay_batch, &slot);

		if (!sample || !state)
			break;
		aggregate_begin(sample, state, 0);
		if (table_wants_drain(state))
			break;
		aggregate_sample(sample, state);
	}
	return (int)(first + done);
}
