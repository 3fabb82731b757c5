/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The two generations of the counting table, and the way records get into them. */
#include "bpf/aggregate/records.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct table_layout layout = {};
const volatile __u64 hash_seed = 0; /* random, so that nobody can aim for a hash collision */
const volatile __u64 step_factors[STEP_FACTORS] = {}; /* random, like hash_seed */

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

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); /* libbpf rounds the size up to a page */
} drain_requests SEC(".maps");

GLOBAL int table_generation(void)
{
	const __u32 zero = 0;
	void *map = bpf_map_lookup_elem(&current_generation, &zero);
	__u32 *generation = map ? bpf_map_lookup_elem(map, &zero) : NULL;

	return generation ? (int)*generation : 0;
}

GLOBAL int table_wants_drain(void)
{
	__u32 generation = table_generation();
	struct table_head *head = bpf_map_lookup_elem(&tables, &generation);

	return !head || head->used >= layout.watermark;
}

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
