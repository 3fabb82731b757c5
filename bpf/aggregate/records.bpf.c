/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The way records get into a counting table. */
#include "bpf/aggregate/records.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct table_layout layout = {};
const volatile __u64 hash_seed = 0; /* random, so that nobody can aim for a hash collision */
const volatile __u64 step_factors[STEP_FACTORS] = {}; /* random, like hash_seed */

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* libbpf rounds the size up to a page */
} drain_requests SEC(".maps");

/* Asks user space to drain. In an NMI the ring can be busy; the next record then tries again. */
INLINE void request_drain(struct table_head *head)
{
	if (head->drain_requested)
		return;
	if (bpf_ringbuf_output(&drain_requests, &head->used, sizeof(head->used), 0) == 0)
		head->drain_requested = true;
}

/* Puts a record first in its bucket of the index, which forgets the bucket's last record. */
INLINE void remember(struct bucket *bucket, __u64 hash, __u32 offset)
{
#pragma unroll
	for (int i = BUCKET_SLOTS - 1; i > 0; i--)
		bucket->slots[i] = bucket->slots[i - 1];
	bucket->slots[0] = slot_tag(hash) | offset / 8;
}

/*
 * Once the table is three quarters full, a process that has taken a sixteenth of it gets no more
 * room. The watermark is half of the table's room.
 */
INLINE bool is_over_share(const struct table_head *head, __u32 taken)
{
	return head->used >= layout.watermark + layout.watermark / 2 &&
	       taken >= layout.watermark / 8;
}

GLOBAL int record_append(struct sample_state *state, __u64 hash, enum record_kind kind, __u32 size)
{
	struct table_head *head = state ? table_of(state) : NULL;
	struct record *record;
	struct bucket *bucket;
	__u32 *taken;
	__u64 offset;

	if (!head)
		return 0;

	taken = &BOUNDED(head->taken, state->account);
	if (is_over_share(head, *taken)) {
		head->over_share = true;
		request_drain(head);
		return 0;
	}

	*taken += size; /* a race only lets a process take a little more room */
	offset = layout.records_at + __sync_fetch_and_add(&head->used, size);
	if (head->used >= layout.watermark)
		request_drain(head);
	if (offset + size > layout.size)
		return 0;

	record = TABLE_AT(head, offset, struct record);
	if (!record)
		return 0;
	record->hash = hash;
	record->process = state->process;
	record->size = size;
	record->kind = kind;
	record->flags = state->flags;

	bucket = bucket_of(head, state, hash);
	if (bucket)
		remember(bucket, hash, offset);
	return (int)offset;
}
