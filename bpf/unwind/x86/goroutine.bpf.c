/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Goes from the stack that Go's runtime has for a thread back to that of the thread's goroutine. */
#include "bpf/unwind/x86/frame.h"

/* The start of runtime.g, which Go's assembler and cgo depend on too. */
struct goroutine {
	__u64 stack_low;
	__u64 stack_high;
	__u64 unused[4];
	__u64 thread;
	__u64 saved_rsp;
	__u64 saved_rip;
};

INLINE bool load(struct unwinding *state, void *into, __u32 size, __u64 address)
{
	state->last_read = user_read(into, size, address);
	return state->last_read == USER_READABLE;
}

/*
 * r14 is taken from the innermost frame. Go code keeps a goroutine there, but assembly and C may
 * not, so the result is believed only if it points back to the thread.
 */
GLOBAL int unwind_find_goroutine(struct unwinding *state)
{
	struct goroutine current;
	__u64 pointer, thread, rsp;
	struct unwind_value any;

	if (!state)
		return COUNT_CUT_UNSUPPORTED;

	any = state->rule.goroutine;
	rsp = state->registers[UNWIND_RSP];
	pointer = BOUNDED(state->registers, any.base) + any.offset;
	if ((any.load && !load(state, &pointer, sizeof(pointer), pointer)) ||
	    !load(state, &thread, sizeof(thread),
		  pointer + __builtin_offsetof(struct goroutine, thread)) ||
	    !load(state, &pointer, sizeof(pointer), thread + any.addend))
		return COUNT_CUT_UNREADABLE;
	if (!pointer)
		return STEP_WHOLE; /* the scheduler has taken the goroutine off the thread */
	if (!load(state, &current, sizeof(current), pointer))
		return COUNT_CUT_UNREADABLE;

	/* Within the function that switches, the switch may not have been made yet. */
	if (state->exact || current.thread != thread ||
	    rsp - current.stack_low < current.stack_high - current.stack_low)
		return COUNT_CUT_UNSUPPORTED;

	state->registers[UNWIND_RSP] = current.saved_rsp;
	state->registers[UNWIND_RAX] = current.saved_rip;
	state->known = BIT(UNWIND_RIP) | BIT(UNWIND_RSP) | BIT(UNWIND_RAX);
	state->rule.rbx = (struct unwind_value){ .base = UNWIND_NO_REGISTER };
	return STEP_ON;
}
