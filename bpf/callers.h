/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who called the code that each entry of a branch record ran in. */
#pragma once

#include "records.h"

#define CALLERS_NO_ROOM (-1)

extern const volatile __u32 caller_limit;

/* Sets the tally's call stacks to what they were just after the sample's newest entry. */
int callers_begin(struct sample *sample, struct tally *tally);

/* The record of a stack's innermost callers: its offset, 0 for none, or CALLERS_NO_ROOM. */
int callers_intern(struct sample *sample, struct tally *tally, struct call_stack *stack);

static __always_inline bool is_call(__u32 type)
{
	return type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL ||
	       type == BRANCH_CONDITIONAL_CALL;
}

static __always_inline bool is_return(__u32 type)
{
	return type == BRANCH_RETURN || type == BRANCH_CONDITIONAL_RETURN;
}

static __always_inline void stack_push(struct call_stack *stack, __u64 address)
{
	BOUNDED(stack->pushed, stack->pushed_count) = address;
	stack->pushed_count++;
	stack->known = false;
}

static __always_inline void stack_pop(struct call_stack *stack)
{
	if (stack->pushed_count)
		stack->pushed_count--;
	else if (stack->next_frame < stack->end_frame)
		stack->next_frame++;
	stack->known = false;
}

static __always_inline struct call_stack *stack_at(struct tally *tally, __u64 address)
{
	return address >= kernel_start ? &tally->kernel : &tally->user;
}

static __always_inline int callers_at(struct sample *sample, struct tally *tally, __u64 address)
{
	struct call_stack *stack = stack_at(tally, address);

	return stack->known ? (int)stack->record : callers_intern(sample, tally, stack);
}

/* Takes the call stacks back to what they were just before this entry. */
int callers_undo(struct tally *tally, const struct entry *entry);
