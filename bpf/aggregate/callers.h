/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who called the code that each entry of a branch record ran in. */
#pragma once

#include "bpf/aggregate/records.h"

#define CALLERS_NO_ROOM (-1)
#define CALLERS_UNKNOWN ((__u32)-2)

/* No compiler emits a longer call instruction. */
#define MAX_CALL_BYTES 9

/* A retpoline calls an address just beyond the trap that follows its call. */
#define RETPOLINE_MIN_BYTES 6
#define RETPOLINE_MAX_BYTES 16

extern const volatile __u32 caller_limit;

/* Sets the state's call stacks to what they were just after the sample's newest entry. */
int callers_begin(struct sample *sample, struct sample_state *state);

/* Takes the state's call stacks from the time of the sample back to that of its newest entry. */
int skid_undo(struct sample *sample, struct sample_state *state);

/* Returns the offset of the record of the innermost callers, 0 for none, or CALLERS_NO_ROOM. */
int callers_intern(struct sample *sample, struct sample_state *state, struct call_stack *stack);

INLINE bool is_call(__u32 type)
{
	return type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL ||
	       type == BRANCH_CONDITIONAL_CALL;
}

INLINE bool is_return(__u32 type)
{
	return type == BRANCH_RETURN || type == BRANCH_CONDITIONAL_RETURN;
}

/* A context's first frame is where it was interrupted, which is no caller. */
INLINE void stack_reset(struct call_stack *stack, __u32 first, __u32 depth)
{
	stack->next_frame = depth ? first + 1 : first;
	stack->end_frame = first + depth;
	stack->pushed_count = 0;
	stack->record = CALLERS_UNKNOWN;
}

/* A push saves the stack's callers record in `covered`, so that a pop need not look it up. */
INLINE void stack_push(struct call_stack *stack, __u64 address)
{
	BOUNDED(stack->pushed, stack->pushed_count) = address;
	BOUNDED(stack->covered, stack->pushed_count) = stack->record;
	stack->pushed_count++;
	stack->record = CALLERS_UNKNOWN;
}

INLINE void stack_pop(struct call_stack *stack)
{
	stack->record = CALLERS_UNKNOWN;
	if (stack->pushed_count) {
		stack->pushed_count--;
		stack->record = BOUNDED(stack->covered, stack->pushed_count);
	} else if (stack->next_frame < stack->end_frame) {
		stack->next_frame++;
	}
}

INLINE __u32 stack_depth(const struct call_stack *stack)
{
	return stack->pushed_count + stack->end_frame - stack->next_frame;
}

INLINE __u64 stack_caller(const struct sample *sample, const struct call_stack *stack, __u32 level)
{
	if (level < stack->pushed_count)
		return BOUNDED(stack->pushed, stack->pushed_count - 1 - level);
	return BOUNDED(sample->frames, stack->next_frame + level - stack->pushed_count);
}

INLINE bool follows_call(__u64 address, const struct entry *call)
{
	return address - call->from - 1 < MAX_CALL_BYTES;
}

/*
 * Takes off the frame that a call made, or returns false if the innermost frame is another.
 *
 * Two kinds of thunk make a call whose frame no return uses. A retpoline overwrites the frame and
 * returns to that address, so the frame of that return goes. The safe return of AMD's Zen drops the
 * frame and at once returns for its caller, so the frame of that return stays.
 */
INLINE bool stack_undo_call(const struct sample *sample, struct call_stack *stack, __u32 position)
{
	const struct entry *call = &BOUNDED(sample->entries, position);
	__u64 distance = call->to - call->from;

	if (likely(!stack_depth(stack) || follows_call(stack_caller(sample, stack, 0), call)) ||
	    (stack->pushed_count && distance >= RETPOLINE_MIN_BYTES &&
	     distance <= RETPOLINE_MAX_BYTES)) {
		stack_pop(stack);
		return true;
	}
	return position && is_return(BOUNDED(sample->entries, position - 1).type);
}

INLINE struct call_stack *stack_at(struct sample_state *state, __u64 address)
{
	return address >= kernel_start ? &state->kernel : &state->user;
}

INLINE int callers_at(struct sample *sample, struct sample_state *state, __u64 address)
{
	struct call_stack *stack = stack_at(state, address);

	return stack->record != CALLERS_UNKNOWN ? (int)stack->record
						: callers_intern(sample, state, stack);
}

/* Takes the call stacks back to what they were just before the entry at state->position. */
INLINE void callers_undo(const struct sample *sample, struct sample_state *state,
			 const struct entry *entry)
{
	struct call_stack *stack = stack_at(state, entry->from);

	if (state->flags & SAMPLE_CALL_STACK) {
		stack_pop(stack);
		return;
	}

	/* A branch filter hides some calls or returns, so the rest cannot be replayed either. */
	if (entry->type == BRANCH_UNKNOWN || (state->flags & SAMPLE_FILTERED)) {
		state->approximate = true;
	} else if (stack != stack_at(state, entry->to)) {
		stack_reset(&state->kernel, 0, 0); /* each visit to the kernel has its own stack */
	} else if (is_call(entry->type)) {
		if (state->flags & SAMPLE_LOOKAHEAD)
			stack_pop(stack);
		else if (!stack_undo_call(sample, stack, state->position))
			state->approximate = true;
	} else if (is_return(entry->type)) {
		stack_push(stack, entry->to);
	}
}
