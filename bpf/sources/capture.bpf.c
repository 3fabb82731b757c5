/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the process and the call stacks of a live sample. */
#include "bpf/sources/capture.h"

#include <linux/perf_event.h>

#include "bpf/common/arch.h"
#include "bpf/unwind/unwind.h"

#define CONTEXT_MAX_FRAMES (SAMPLE_MAX_FRAMES / 2)

/* kernel.perf_event_max_stack: a stack of this depth may have had more frames. */
const volatile __u32 kernel_frame_limit = PERF_MAX_STACK_DEPTH;

/* Sampling in bursts: struct program_variables in lib/kernel/programs.h describes both. */
__u64 burst_duty = 0, burst_ends_at = 0;

/* What the kernel puts in `interrupts` when it throttles an event, before it runs the program. */
#define MAX_INTERRUPTS (~0ULL)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct hw_perf_event___throttling {
	__u64 interrupts;
};

struct perf_event___throttling {
	struct hw_perf_event___throttling hw;
};

struct bpf_perf_event_data_kern___throttling {
	struct perf_event___throttling *event;
};

#pragma clang attribute pop

struct compaction {
	struct sample *sample;
	__u16 *depth;
	__u32 first;
};

/* Keeps a frame unless it is one of perf's context markers, which POWER puts even mid-stack. */
static long keep_frame(__u32 index, struct compaction *compaction)
{
	struct sample *sample = compaction->sample;
	__u64 frame = BOUNDED(sample->frames, compaction->first + index);
	__u16 *depth = compaction->depth;

	if (frame < (__u64)PERF_CONTEXT_MAX) {
		BOUNDED(sample->frames, compaction->first + *depth) = frame;
		++*depth;
	}
	return LOOP_NEXT;
}

INLINE void take_stack(struct bpf_perf_event_data *event, struct sample *sample,
		       enum context context, __u64 first)
{
	struct compaction compaction = { .sample = sample,
					 .depth = &sample->depth[context],
					 .first = first };
	long size;

	pin(first);
	if (first > CONTEXT_MAX_FRAMES)
		return;

	size = bpf_get_stack(event, &sample->frames[first], CONTEXT_MAX_FRAMES * sizeof(__u64),
			     context == CONTEXT_USER ? BPF_F_USER_STACK : 0);
	if (size <= 0)
		return;

	bpf_loop(size / sizeof(__u64), keep_frame, &compaction, 0);
	if (size >= (long)(CONTEXT_MAX_FRAMES * sizeof(__u64)) ||
	    sample->depth[context] >= kernel_frame_limit)
		sample->flags |= SAMPLE_STACK_CUT;
}

#ifdef HAS_UNWINDER
/*
 * The kernel is never asked to walk a user stack, as it knows nothing of the device guard. A PMU
 * that reports no stack pointer may have supplied a call chain of its own, though, and looking at
 * that reads no user memory. The call-stack source takes its callers from the LBR.
 */
INLINE void take_user_stack(struct bpf_perf_event_data *event, struct sample *sample)
{
	if (source.has_call_chain && !INTERRUPTED_STACK(event)) {
		take_stack(event, sample, CONTEXT_USER, sample->depth[CONTEXT_KERNEL]);
		if (sample->depth[CONTEXT_USER])
			return;
	}
	unwind_user_stack(event, sample, !(source.flags & SAMPLE_CALL_STACK));
}

/* Asking the kernel for a stack that is empty takes it two microseconds. */
INLINE bool may_have_kernel_stack(const struct bpf_perf_event_data *event)
{
	__u64 mode = INTERRUPTED_MODE(event);

	pin(mode);
	return source.has_call_chain || !IS_USER_MODE(mode);
}
#else
/* With no unwinder, the kernel walks the user stack by frame pointers or POWER's back chain. */
INLINE void take_user_stack(struct bpf_perf_event_data *event, struct sample *sample)
{
	take_stack(event, sample, CONTEXT_USER, sample->depth[CONTEXT_KERNEL]);
}

INLINE bool may_have_kernel_stack(const struct bpf_perf_event_data *event)
{
	(void)event;
	return true;
}
#endif

/* Counts a throttled event. The ring's throttle records will not do: they cover every task. */
INLINE void count_throttle(struct bpf_perf_event_data *context)
{
	struct bpf_perf_event_data_kern___throttling *kernel = (void *)context;
	struct source_stats *stats = own_stats();

	if (stats && BPF_CORE_READ(kernel, event, hw.interrupts) == MAX_INTERRUPTS)
		stats->throttles++;
}

GLOBAL int capture_sample(struct bpf_perf_event_data *context, struct sample *sample)
{
	__u64 address = INTERRUPTED_AT(context);

	if (!sample)
		return 0;

	sample->time = bpf_ktime_get_ns();
	count_throttle(context);
	task_identify(sample);
	sample->period = context->sample_period * (burst_duty ?: 1);
	sample->flags = 0;
	sample->cut_reason = 0;
	sample->weight = 0;
	sample->stopped_at = 0;
	sample->entry_count = 0;
	sample->surplus_entries = 0;
	__builtin_memset(sample->depth, 0, sizeof(sample->depth));

	/* An event for user space alone can still skid into the kernel. */
	if (!source.user_only && may_have_kernel_stack(context))
		take_stack(context, sample, CONTEXT_KERNEL, 0);
	/* During an exec the user registers are still those of the program that is gone. */
	if (!source.kernel_only && sample->process.owner_uid != OWNER_UNKNOWN)
		take_user_stack(context, sample);

	if (!sample->depth[CONTEXT_KERNEL] && !sample->depth[CONTEXT_USER]) {
		sample->frames[0] = address;
		if (address >= kernel_start)
			sample->depth[CONTEXT_KERNEL] = 1;
		else
			sample->depth[CONTEXT_USER] = 1;
	}
	return 0;
}
