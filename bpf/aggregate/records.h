/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding and appending the records of a counting table; include/table.h has the layout. */
#pragma once

#include "bpf/aggregate/aggregate.h"

/* The map is weak because the linker of bpftool 7.1 misplaces one that it first met as extern. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, GENERATIONS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct table_head)); /* set to layout.size before loading */
} tables __weak SEC(".maps");

extern const volatile struct table_layout layout;
extern const volatile __u64 hash_seed;
extern const volatile __u64 step_factors[STEP_FACTORS];

/*
 * Appends a zeroed record for the sample's process. Returns its offset, or 0 if there is no room.
 */
int record_append(struct sample_state *state, __u64 hash, enum record_kind kind, __u32 size);

/* Mixes a word into a hash. The swap brings the product's best-mixed bytes to the low end. */
INLINE __u64 hash_add(__u64 hash, __u64 word)
{
	return __builtin_bswap64((hash ^ word) * 0x9e3779b97f4a7c15ULL);
}

INLINE __u64 hash_start(const struct sample_state *state, enum record_kind kind)
{
	return hash_add(hash_seed, (__u64)state->process << 8 | kind);
}

INLINE void *table_of(const struct sample_state *state)
{
	__u32 generation = state->generation; /* Linux 6.1 takes no map key from an argument */

	return bpf_map_lookup_elem(&tables, &generation);
}

/* Whether the sample's table has passed its watermark. */
INLINE bool table_wants_drain(const struct sample_state *state)
{
	const struct table_head *head = table_of(state);

	return !head || head->used >= layout.watermark;
}

/* Whether the table is so full that details must make way for counts. */
INLINE bool drain_is_overdue(const struct table_head *head)
{
	return head->used >= layout.watermark + layout.watermark / 4;
}

INLINE void *table_at(void *table, __u64 offset, __u64 size)
{
	pin(offset);
	if (offset > layout.size - size)
		return NULL;
	pin(offset);
	return table + offset;
}

#define TABLE_AT(table, offset, type) ((type *)table_at(table, offset, sizeof(type)))

INLINE struct bucket *bucket_of(void *table, const struct sample_state *state, __u64 hash)
{
	return TABLE_AT(table, state->index_at + (hash & state->bucket_mask), struct bucket);
}

INLINE __u32 slot_tag(__u64 hash)
{
	return hash >> 32 >> SLOT_OFFSET_BITS << SLOT_OFFSET_BITS;
}

/* Returns the offset of the record with this hash, or 0. The record moves to its bucket's front. */
INLINE __u32 record_find(void *table, const struct sample_state *state, __u64 hash)
{
	struct bucket *bucket = bucket_of(table, state, hash);

	if (!bucket)
		return 0;

#pragma unroll
	for (int i = 0; i < BUCKET_SLOTS; i++) {
		__u32 words = bucket->slots[i] ^ slot_tag(hash);
		struct record *record;

		if (words >> SLOT_OFFSET_BITS)
			continue;
		record = TABLE_AT(table, words * 8, struct record);
		if (!record || record->hash != hash)
			continue;
		if (i > 0) {
			bucket->slots[i] = bucket->slots[0];
			bucket->slots[0] = words | slot_tag(hash);
		}
		return words * 8;
	}
	return 0;
}

INLINE void store_word(const struct sample_state *state, __u64 offset, __u64 value)
{
	void *table = table_of(state);
	__u64 *word = table ? TABLE_AT(table, offset, __u64) : NULL;

	if (word)
		*word = value;
}
