/* SPDX-License-Identifier: BSD-2-Clause */
/* The aggregator's peer: it copies each sample of a batch to a ring buffer, and counts nothing. */
#include "ring.h"
#include "bpf/common/verifier.h"
#include "table.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, REPLAY_BATCH);
	__type(key, __u32);
	__type(value, struct sample);
} batch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 19);
} ring SEC(".maps");

static long copy_sample(__u32 index, void *context)
{
	const __u32 slot = index;
	struct sample *sample = bpf_map_lookup_elem(&batch, &slot);
	struct ring_message message = {};
	struct bpf_dynptr room;
	__u64 entries, frames;

	(void)context;
	if (!sample)
		return LOOP_STOP;

	message.process = sample->process;
	message.entry_count = sample->entry_count;
	message.frame_count = sample->depth[CONTEXT_KERNEL] + sample->depth[CONTEXT_USER];
	entries = message.entry_count * sizeof(struct entry);
	frames = message.frame_count * sizeof(__u64);
	pin(entries);
	pin(frames);
	if (entries > sizeof(sample->entries) || frames > sizeof(sample->frames))
		return LOOP_STOP;

	bpf_ringbuf_reserve_dynptr(&ring, sizeof(message) + entries + frames, 0, &room);
	bpf_dynptr_write(&room, 0, &message, sizeof(message), 0);
	bpf_dynptr_write(&room, sizeof(message), sample->entries, entries, 0);
	bpf_dynptr_write(&room, sizeof(message) + entries, sample->frames, frames, 0);
	bpf_ringbuf_submit_dynptr(&room, BPF_RB_NO_WAKEUP);
	return LOOP_NEXT;
}

SEC("raw_tp")
int copy_batch(void *context)
{
	(void)context;
	return (int)bpf_loop(REPLAY_BATCH, copy_sample, NULL, 0);
}
