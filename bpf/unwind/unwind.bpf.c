/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Walks a user stack, a frame at a time, by the rules of each frame's file or by its frame pointer.
 *
 * A return address is recorded only once it is known to lie in executable memory. A stack is whole
 * only if it reaches a frame that says it is the outermost; any other end is counted by reason.
 */
#include "bpf/unwind/unwind.h"
#include "bpf/common/arch.h"
#include "bpf/unwind/state.h"

/*
 * A stack in an NMI is cut at this age, in nanoseconds. Most stacks end before the first look at
 * the clock, so they neither pay for one nor are cut because a hypervisor took the CPU away.
 */
#define NMI_TIME_CAP 200000
#define FRAMES_PER_CLOCK_READING 16

/* One walk for each CPU is enough, since no two samples of a run overlap there. */
PER_CPU(unwind_scratch, struct unwinding);

/* Returns the index in `mappings` of the frame's code, or -1 if it is not code. */
INLINE int locate(struct unwinding *state)
{
	__u64 address = own_address(state);
	__u32 slot;

	for (slot = 0; slot < REMEMBERED_MAPPINGS && slot < state->mappings_found; slot++)
		if (address - state->mappings[slot].start < state->mappings[slot].size)
			return slot;

	if (!unwind_find_code(address, state->began,
			      &BOUNDED(state->mappings, state->mappings_found)))
		return -1;
	return state->mappings_found++ % REMEMBERED_MAPPINGS;
}

/* Even unchanged mappings are looked up again now and then, which marks their tables as used. */
INLINE void forget_stale_mappings(struct unwinding *state)
{
	__u64 version = unwind_mappings_version();

	if (version && version == state->mappings_version && state->outcome != COUNT_CUT_NO_TABLE &&
	    state->began - state->mappings_since < UNWIND_USE_GRAIN)
		return;

	state->mappings_found = 0;
	state->mappings_version = version;
	state->mappings_since = state->began;
}

INLINE bool is_overdue(const struct unwinding *state, __u32 depth)
{
	return source.in_nmi && depth % FRAMES_PER_CLOCK_READING == 0 &&
	       bpf_ktime_get_ns() - state->began > NMI_TIME_CAP;
}

/*
 * Records the frame that the registers describe, and goes on to its caller. It is inline because
 * the search for a mapping takes the last two of the six call frames that a program may use.
 */
INLINE int take_frame(struct unwinding *state, struct sample *sample, __u32 depth)
{
	int slot = locate(state), outcome;

	if (slot < 0)
		return COUNT_CUT_NO_CALLER;
	if (depth == UNWIND_MAX_FRAMES)
		return COUNT_STACKS_CUT;

	outcome = state->mode == MODE_USER_32
			  ? STEP_ON
			  : unwind_choose_rule(state, &BOUNDED(state->mappings, slot));

	/* Every frame but the first is named by the byte before it, even one under a signal. */
	if (depth) {
		BOUNDED(sample->frames, sample->depth[CONTEXT_KERNEL] + depth) =
			own_address(state) + 1;
		sample->depth[CONTEXT_USER]++;
		if (is_overdue(state, depth))
			return COUNT_CUT_TIME;
	}
	if (state->mode == MODE_USER_32)
		return unwind_step_32(state);
	if (outcome == STEP_ON && state->rule.kind == UNWIND_GOROUTINE)
		outcome = unwind_find_goroutine(state);
	return outcome == STEP_ON ? unwind_step(state) : outcome;
}

struct turn {
	struct unwinding *state;
	struct sample *sample;
};

static long next_frame(__u32 depth, void *context)
{
	struct turn *turn = context;

	turn->state->outcome = take_frame(turn->state, turn->sample, depth);
	return turn->state->outcome == STEP_ON ? LOOP_NEXT : LOOP_STOP;
}

/* Returns STEP_WHOLE, or the enum counter that says why the stack stops. */
INLINE __u32 walk(struct unwinding *state, struct sample *sample)
{
	struct turn turn = { state, sample };

	if (state->mode != MODE_USER_64 && state->mode != MODE_USER_32)
		return COUNT_CUT_UNSUPPORTED;

	state->began = sample->time;
	forget_stale_mappings(state);
	bpf_loop(UNWIND_MAX_FRAMES + 1, next_frame, &turn, 0);
	if (state->outcome == COUNT_CUT_UNREADABLE && state->last_read == USER_DEVICE)
		return COUNT_CUT_DEVICE;
	return state->outcome;
}

INLINE int finish(struct sample *sample, __u32 outcome)
{
	if (outcome != STEP_WHOLE) {
		sample->flags |= SAMPLE_STACK_CUT;
		sample->cut_reason = outcome;
	}
	return 0;
}

INLINE int take_stack(struct unwinding *state, struct sample *sample, bool with_callers)
{
	/* The threads of io_uring and vhost belong to a process, but never run its code. */
	if (!state->registers[UNWIND_PC])
		return 0;

	BOUNDED(sample->frames, sample->depth[CONTEXT_KERNEL]) = state->registers[UNWIND_PC];
	sample->depth[CONTEXT_USER] = 1;
	return with_callers ? finish(sample, walk(state, sample)) : 0;
}

GLOBAL int unwind_user_stack(struct bpf_perf_event_data *context, struct sample *sample,
			     int with_callers)
{
	const __u32 zero = 0;
	struct unwinding *state = bpf_map_lookup_elem(&unwind_scratch, &zero);

	if (!state || !sample)
		return 0;

	if (!unwind_begin(context, state))
		return finish(sample, COUNT_CUT_UNSUPPORTED);
	return take_stack(state, sample, with_callers);
}

GLOBAL int unwind_at_probe(struct sample *sample)
{
	const __u32 zero = 0;
	struct unwinding *state = bpf_map_lookup_elem(&unwind_scratch, &zero);

	if (!state || !sample)
		return 0;

	unwind_begin_at_probe(state);
	return take_stack(state, sample, true);
}
