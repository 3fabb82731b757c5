/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Walks a user stack, a frame at a time, by the rules of each frame's file or by its frame pointer.
 *
 * A return address is recorded only once it is known to lie in executable memory. A stack is whole
 * only if it reaches a frame that says it is the outermost; any other end is counted by reason.
 */
#include "unwind.h"

#include "bpf/guard.h"
#include "budget.h"
#include "nmi_budget.h"
#include "state.h"

#define FRAMES_PER_CLOCK_READING 4

/* The kernel lets no two perf programs overlap on a CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct unwinding);
} unwind_scratch SEC(".maps");

/* Where in `mappings` the frame's code is, or -1 if it is not code. */
static __always_inline int locate(struct unwinding *state)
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

/* They are looked up again now and then in any case, since that marks their tables as used. */
static __always_inline void forget_stale_mappings(struct unwinding *state)
{
	__u64 version = unwind_mappings_version();

	if (version && version == state->mappings_version && state->outcome != COUNT_CUT_NO_TABLE &&
	    state->began - state->mappings_since < UNWIND_USE_GRAIN)
		return;

	state->mappings_found = 0;
	state->mappings_version = version;
	state->mappings_since = state->began;
}

static __always_inline bool is_overdue(const struct unwinding *state, __u32 depth)
{
	return state->time_limit != NO_TIME_LIMIT && depth % FRAMES_PER_CLOCK_READING == 0 &&
	       bpf_ktime_get_ns() - state->began > state->time_limit;
}

/*
 * Records the frame that the registers describe, and goes on to its caller. It is inline because
 * the search for a mapping takes three of the eight call frames that a program may have.
 */
static __always_inline int take_frame(struct unwinding *state, struct sample *sample, __u32 depth)
{
	int slot = locate(state);

	if (slot < 0)
		return COUNT_CUT_NO_CALLER;
	if (depth == UNWIND_MAX_FRAMES)
		return COUNT_STACKS_CUT;

	/* Every frame but the first is named by the byte before it, even one under a signal. */
	if (depth) {
		BOUNDED(sample->frames, sample->depth[CONTEXT_KERNEL] + depth) =
			own_address(state) + 1;
		sample->depth[CONTEXT_USER]++;
		if (is_overdue(state, depth))
			return COUNT_CUT_TIME;
	}
	if (state->segment == USER_SEGMENT_32)
		return unwind_step_32(state);
	return unwind_step(state, &BOUNDED(state->mappings, slot));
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

static __always_inline void take_registers(struct unwinding *state, const struct pt_regs *from)
{
	/* The kernel allows only whole loads at constant offsets from a context. */
	const volatile struct pt_regs *registers = from;
	__u64 *into = state->registers;

	into[UNWIND_RAX] = registers->rax;
	into[UNWIND_RDX] = registers->rdx;
	into[UNWIND_RCX] = registers->rcx;
	into[UNWIND_RBX] = registers->rbx;
	into[UNWIND_RSI] = registers->rsi;
	into[UNWIND_RDI] = registers->rdi;
	into[UNWIND_RBP] = registers->rbp;
	into[UNWIND_RSP] = registers->rsp;
	into[UNWIND_R8] = registers->r8;
	into[UNWIND_R8 + 1] = registers->r9;
	into[UNWIND_R8 + 2] = registers->r10;
	into[UNWIND_R8 + 3] = registers->r11;
	into[UNWIND_R8 + 4] = registers->r12;
	into[UNWIND_R8 + 5] = registers->r13;
	into[UNWIND_R8 + 6] = registers->r14;
	into[UNWIND_R8 + 7] = registers->r15;
	into[UNWIND_RIP] = registers->rip;
}

/* In a system call or a fault, the thread's own registers are those saved on entry. */
__noinline int unwind_begin(struct bpf_perf_event_data *context, struct unwinding *state)
{
	__u64 segment = context->regs.cs;
	struct pt_regs saved;

	if (!state)
		return 0;

	pin(segment);
	if (segment & PRIVILEGE_MASK) {
		take_registers(state, &context->regs);
	} else {
		bpf_probe_read_kernel(&saved, sizeof(saved),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
		take_registers(state, &saved);
		segment = saved.cs;
	}

	state->known = BIT(UNWIND_RIP + 1) - 1;
	state->deferred = 0;
	state->exact = true;
	state->chained = false;
	state->window_size = 0;
	state->segment = (__u8)segment;
	return 0;
}

/* Gives STEP_ON if the stack may be read. */
__noinline int unwind_admit(struct unwinding *state)
{
	if (!state || (state->segment != USER_SEGMENT_64 && state->segment != USER_SEGMENT_32))
		return COUNT_CUT_UNSUPPORTED;
	if (!guard_allows_reading())
		return COUNT_CUT_DEVICE;

	state->time_limit = unwind_time_allowed(state->time_sum);
	state->time_sum = nmi_sum_after(state->time_sum, 0);
	return state->time_limit ? STEP_ON : COUNT_CUT_TIME;
}

static __always_inline void walk(struct unwinding *state, struct sample *sample)
{
	struct turn turn = { state, sample };
	__u64 start;

	state->began = sample->time;
	forget_stale_mappings(state);
	state->outcome = unwind_admit(state);
	if (state->outcome != STEP_ON)
		return;

	start = state->time_limit == NO_TIME_LIMIT ? 0 : bpf_ktime_get_ns();
	bpf_loop(UNWIND_MAX_FRAMES + 1, next_frame, &turn, 0);
	if (start)
		state->time_sum += bpf_ktime_get_ns() - start;
}

__noinline int unwind_user_stack(struct bpf_perf_event_data *context, struct sample *sample,
				 int with_callers)
{
	const __u32 zero = 0;
	struct unwinding *state = bpf_map_lookup_elem(&unwind_scratch, &zero);

	if (!state || !sample)
		return 0;

	/* The threads of io_uring and vhost belong to a process, but never run its code. */
	unwind_begin(context, state);
	if (!state->registers[UNWIND_RIP])
		return 0;

	BOUNDED(sample->frames, sample->depth[CONTEXT_KERNEL]) = state->registers[UNWIND_RIP];
	sample->depth[CONTEXT_USER] = 1;
	if (!with_callers)
		return 0;

	walk(state, sample);
	if (state->outcome == COUNT_CUT_TIME && !nmi_budget_ran_out)
		nmi_budget_ran_out = true;
	if (state->outcome != STEP_WHOLE) {
		sample->flags |= SAMPLE_STACK_CUT;
		sample->cut_reason = state->outcome;
	}
	return 0;
}
