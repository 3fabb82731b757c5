/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Look-ahead: the taken branches that an interrupted x86-64 thread is about to run.
 *
 * The interpreter reads the current process's memory and never writes it. The caller must keep it
 * away from kernel-mode samples, 32-bit tasks and processes that map a device.
 */
#pragma once

/* The angle brackets find include/lookahead.h, and not this file. */
#include <lookahead.h>
#include <sample.h>

/*
 * Fills sample->entries (newest first), sample->entry_count and start->steps, and returns an
 * enum lookahead_stop. Its scratch space is per CPU, so calls on one CPU must not nest.
 */
int lookahead_trace(struct lookahead_start *start, struct sample *sample);

#ifdef __bpf__
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

struct thread_struct___lookahead {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___lookahead {
	struct thread_struct___lookahead thread;
} __attribute__((preserve_access_index));

/* The verifier allows only whole-word loads at constant offsets from the context. */
#define LOOKAHEAD_REGISTER(context, name) (*(const volatile __u64 *)&(context)->regs.name)

static __always_inline void lookahead_start_from(struct lookahead_start *start,
						 const struct bpf_perf_event_data *context,
						 __u32 depth)
{
	const struct task_struct___lookahead *task = (void *)bpf_get_current_task_btf();

	start->registers[0] = LOOKAHEAD_REGISTER(context, rax);
	start->registers[1] = LOOKAHEAD_REGISTER(context, rcx);
	start->registers[2] = LOOKAHEAD_REGISTER(context, rdx);
	start->registers[3] = LOOKAHEAD_REGISTER(context, rbx);
	start->registers[4] = LOOKAHEAD_REGISTER(context, rsp);
	start->registers[5] = LOOKAHEAD_REGISTER(context, rbp);
	start->registers[6] = LOOKAHEAD_REGISTER(context, rsi);
	start->registers[7] = LOOKAHEAD_REGISTER(context, rdi);
	start->registers[8] = LOOKAHEAD_REGISTER(context, r8);
	start->registers[9] = LOOKAHEAD_REGISTER(context, r9);
	start->registers[10] = LOOKAHEAD_REGISTER(context, r10);
	start->registers[11] = LOOKAHEAD_REGISTER(context, r11);
	start->registers[12] = LOOKAHEAD_REGISTER(context, r12);
	start->registers[13] = LOOKAHEAD_REGISTER(context, r13);
	start->registers[14] = LOOKAHEAD_REGISTER(context, r14);
	start->registers[15] = LOOKAHEAD_REGISTER(context, r15);
	start->ip = LOOKAHEAD_REGISTER(context, rip);
	start->flags = LOOKAHEAD_REGISTER(context, eflags);
	/* After a wrfsbase, the kernel's copy is stale until the thread is next switched out. */
	start->fs_base = task->thread.fsbase;
	start->depth = depth;
}
#endif
