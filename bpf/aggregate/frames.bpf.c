/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counts a sample under its call stack. */
#include "bpf/aggregate/stages.h"

#define FRAMES_PER_TURN 4

/*
 * The context of this file's callbacks. They take it as void *: if clang 14 met struct sample_state
 * here first, it would give it no size in BTF.
 */
struct walk {
	struct sample *sample;
	struct sample_state *state;
	__u64 value; /* the hash so far, or the offset at which frames are written */
	__u32 count; /* the number of frames */
};

static long take_call_site(__u32 index, void *context)
{
	struct walk *walk = context;
	struct sample *sample = walk->sample;
	__u64 frame = walk->value + sample->depth[CONTEXT_USER];
	const struct entry *entry = &BOUNDED(sample->entries, index);

	if (frame >= SAMPLE_MAX_FRAMES) {
		sample->flags |= SAMPLE_STACK_CUT;
		return LOOP_STOP;
	}
	if (!is_call_site(entry))
		return LOOP_NEXT;

	BOUNDED(sample->frames, frame) = entry->from;
	sample->depth[CONTEXT_USER]++;
	return LOOP_NEXT;
}

GLOBAL int frames_from_entries(struct sample *sample)
{
	struct walk walk = { .sample = sample };

	if (!sample || (sample->flags & SAMPLE_GUEST))
		return 0;

	walk.value = sample->depth[CONTEXT_HYPERVISOR] + sample->depth[CONTEXT_KERNEL];
	if (walk.value >= SAMPLE_MAX_FRAMES)
		return 0;

	/* With no user address in the sample, all that is known of the leaf is its entry point. */
	if (!sample->depth[CONTEXT_USER]) {
		if (!sample->entry_count || !sample->entries[0].to)
			return 0;
		BOUNDED(sample->frames, walk.value) = sample->entries[0].to;
	}
	sample->depth[CONTEXT_USER] = 1;
	sample->depth[CONTEXT_GUEST_KERNEL] = 0;
	sample->depth[CONTEXT_GUEST_USER] = 0;
	sample->depth[CONTEXT_GUEST] = 0;
	bpf_loop(sample->entry_count, take_call_site, &walk, 0);
	return 0;
}

static long hash_frames(__u32 turn, void *context)
{
	struct walk *walk = context;
	__u64 hash = walk->value;

#pragma unroll
	for (__u32 i = turn * FRAMES_PER_TURN, n = 0; n < FRAMES_PER_TURN; i++, n++)
		if (i < walk->count)
			hash = hash_add(hash, BOUNDED(walk->sample->frames, i));
	walk->value = hash;
	return LOOP_NEXT;
}

static long store_frame(__u32 index, void *context)
{
	struct walk *walk = context;

	store_word(walk->state, walk->value + index * sizeof(__u64),
		   BOUNDED(walk->sample->frames, index));
	return LOOP_NEXT;
}

INLINE struct stack_record *claim_stack(void *table, struct walk *walk)
{
	struct sample *sample = walk->sample;
	struct stack_record *stack;
	__u64 shape = sample->flags;
	__u32 count = 0, offset;

#pragma unroll
	for (int context = 0; context < CONTEXT_COUNT; context++) {
		shape = shape * (SAMPLE_MAX_FRAMES + 1) + sample->depth[context];
		count += sample->depth[context];
	}
	walk->value = hash_add(hash_start(walk->state, RECORD_STACK), shape);
	walk->value = hash_add(walk->value, sample->mappings);
	walk->count = count;
	bpf_loop((count + FRAMES_PER_TURN - 1) / FRAMES_PER_TURN, hash_frames, walk, 0);

	offset = record_find(table, walk->state, walk->value);
	if (offset)
		return TABLE_AT(table, offset, struct stack_record);

	offset = record_append(walk->state, walk->value, RECORD_STACK,
			       sizeof(*stack) + count * sizeof(__u64));
	stack = TABLE_AT(table, offset, struct stack_record);
	if (!offset || !stack)
		return NULL;

	stack->seen.first = sample->time;
	__builtin_memcpy(stack->depth, sample->depth, sizeof(stack->depth));
	walk->value = offset + sizeof(*stack);
	bpf_loop(count, store_frame, walk, 0);
	return stack;
}

GLOBAL int count_stack(struct sample *sample, struct sample_state *state)
{
	struct walk walk = { .sample = sample, .state = state };
	void *table = state ? table_of(state) : NULL;
	struct stack_record *stack;
	__u64 reason;

	if (!sample || !table)
		return 0;

	stack = state->process ? claim_stack(table, &walk) : NULL;
	if (!stack) {
		state->counters.count[COUNT_STACKS_LOST]++;
		return 0;
	}

	reason = sample->cut_reason ?: COUNT_STACKS_CUT;
	pin(reason);
	if ((sample->flags & SAMPLE_STACK_CUT) && reason < COUNTER_COUNT)
		state->counters.count[reason]++;
	span_extend(&stack->seen, sample->time);
	stack->samples++;
	stack->branches += state->counters.count[COUNT_BRANCHES];
	stack->mispredicted += state->counters.count[COUNT_MISPREDICTED];
	stack->predicted += state->counters.count[COUNT_PREDICTED];
	stack->cost += state->counters.count[COUNT_CYCLES] +
		       state->weight * state->counters.count[COUNT_BRANCHES];
	return 0;
}
