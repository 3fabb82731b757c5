/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The replay source: user space fills a batch with recorded samples and test-runs this program.
 * It is never attached. One thread runs it for each table, which has its own batch and state.
 */
#include "bpf/aggregate/records.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, GENERATIONS *REPLAY_BATCH);
	__type(key, __u32);
	__type(value, struct sample);
} replay_batch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, GENERATIONS);
	__type(key, __u32);
	__type(value, struct sample_state);
} replay_state SEC(".maps");

/*
 * Counts args[1] samples from slot args[0] on into the table args[2], or until a drain is due.
 * Returns the next slot.
 *
 * The loop is a plain one, since a callback of bpf_loop would take one more call frame.
 */
SEC("raw_tp")
int replay(struct bpf_raw_tracepoint_args *context)
{
	const __u32 first = context->args[0], count = context->args[1],
		    generation = context->args[2];
	struct sample_state *state = bpf_map_lookup_elem(&replay_state, &generation);
	__u32 done;

#pragma nounroll
	for (done = 0; done < REPLAY_BATCH && done < count; done++) {
		__u32 slot = generation * REPLAY_BATCH + first + done;
		struct sample *sample = bpf_map_lookup_elem(&replay_batch, &slot);

		if (!sample || !state)
			break;
		aggregate_begin(sample, state, 0);
		state->generation = generation;
		if (table_wants_drain(state))
			break;
		aggregate_sample(sample, state, false);
	}
	return (int)(first + done);
}
