/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Replays a branch record's calls and returns against the sampled stack.
 *
 * The aggregator walks from the newest entry to the oldest, undoing each: a call takes a frame
 * off, and a return puts its target back on. A look-ahead trace starts at the sampled stack
 * instead of ending there, so it is first played forward to its end. At an interrupt, the
 * hardware's record ends a little before the stack, which skid.bpf.c makes up for.
 */
#include "bpf/aggregate/callers.h"

/* How many sampled frames a return in a trace may skip to find its target. */
#define RETURN_SEARCH_FRAMES 4

const volatile __u32 caller_limit = 0;

struct replay {
	struct sample *sample;
	struct sample_state *state;
	struct call_stack *stack;
	__u64 value; /* the hash so far, or the offset of the frames being written */
};

/* Plays a return forward. If its target is in no sampled frame, the stack is left as it is. */
INLINE void follow_return(struct sample *sample, struct call_stack *stack, __u64 to)
{
	if (stack->pushed_count) {
		stack_pop(stack);
		return;
	}

#pragma unroll
	for (__u32 i = 0; i < RETURN_SEARCH_FRAMES; i++) {
		__u32 frame = stack->next_frame + i;

		if (frame < stack->end_frame && BOUNDED(sample->frames, frame) == to) {
			stack->next_frame = frame + 1;
			return;
		}
	}
}

static long play_entry(__u32 age, struct replay *replay)
{
	struct sample *sample = replay->sample;
	const struct entry *entry = &BOUNDED(sample->entries, sample->entry_count - 1 - age);

	if (is_call(entry->type))
		stack_push(replay->stack, entry->from + entry->length);
	else if (is_return(entry->type))
		follow_return(sample, replay->stack, entry->to);
	return LOOP_NEXT;
}

GLOBAL int callers_begin(struct sample *sample, struct sample_state *state)
{
	__u32 kernel = CONTEXT_KERNEL, first;

	if (!sample || !state)
		return 0;

	first = sample->depth[CONTEXT_HYPERVISOR];
	if (sample->flags & SAMPLE_GUEST) {
		first += sample->depth[CONTEXT_KERNEL] + sample->depth[CONTEXT_USER];
		kernel = CONTEXT_GUEST_KERNEL;
	}
	stack_reset(&state->kernel, first, sample->depth[kernel]);
	stack_reset(&state->user, first + sample->depth[kernel], sample->depth[kernel + 1]);

	if (sample->flags & SAMPLE_LOOKAHEAD) {
		struct replay replay = { .sample = sample, .stack = &state->user };

		bpf_loop(sample->entry_count, play_entry, &replay, 0);
	} else if (!(sample->flags & (SAMPLE_FILTERED | SAMPLE_CALL_STACK | SAMPLE_NO_SKID)) &&
		   sample->entry_count && sample->entries[0].type != BRANCH_UNKNOWN) {
		skid_undo(sample, state);
	}
	return 0;
}

INLINE __u64 caller(const struct replay *replay, __u32 level)
{
	return stack_caller(replay->sample, replay->stack, level);
}

static long hash_caller(__u32 level, struct replay *replay)
{
	replay->value = hash_add(replay->value, caller(replay, level));
	return LOOP_NEXT;
}

static long store_caller(__u32 level, struct replay *replay)
{
	store_word(replay->state, replay->value + level * sizeof(__u64), caller(replay, level));
	return LOOP_NEXT;
}

GLOBAL int callers_intern(struct sample *sample, struct sample_state *state,
			  struct call_stack *stack)
{
	struct replay replay = { .sample = sample, .state = state, .stack = stack };
	__u32 count, offset = 0;
	void *table;

	if (!sample || !state || !stack)
		return CALLERS_NO_ROOM;
	table = table_of(state);
	if (!table)
		return CALLERS_NO_ROOM;

	count = stack_depth(stack);
	if (count > caller_limit)
		count = caller_limit;

	if (count) {
		replay.value = hash_start(state, RECORD_CALLERS);
		if (caller_limit > 2) {
			bpf_loop(count, hash_caller, &replay, 0);
		} else {
			/*
			 * For one or two callers, a callback for each would cost more than its
			 * work.
			 */
			replay.value = hash_add(replay.value, caller(&replay, 0));
			if (count > 1)
				replay.value = hash_add(replay.value, caller(&replay, 1));
		}
		offset = record_find(table, state, replay.value);
	}
	if (count && !offset) {
		offset = record_append(state, replay.value, RECORD_CALLERS,
				       sizeof(struct callers_record) + count * sizeof(__u64));
		if (!offset)
			return CALLERS_NO_ROOM;
		replay.value = offset + sizeof(struct callers_record);
		bpf_loop(count, store_caller, &replay, 0);
	}

	stack->record = offset;
	return (int)offset;
}
