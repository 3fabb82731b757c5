/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes the registers that a trace starts from out of the context of a perf event. */
#pragma once

#include <linux/bpf_perf_event.h>

#include "bpf/lookahead/host.h"

struct fpstate___lookahead {
	union {
		struct {
			__u32 mxcsr;
		} fxsave;
	} regs;
} __attribute__((preserve_access_index));

struct fpu___lookahead {
	struct fpstate___lookahead *fpstate;
} __attribute__((preserve_access_index));

struct thread_struct___lookahead {
	unsigned long fsbase;
	struct fpu___lookahead fpu;
} __attribute__((preserve_access_index));

struct task_struct___lookahead {
	struct thread_struct___lookahead thread;
} __attribute__((preserve_access_index));

/*
 * BPF cannot read MXCSR, so this gives the kernel's copy from the thread's last context switch.
 * Since Linux 6.16, a thread's `struct fpu` follows its task_struct, and is no member of it.
 */
INLINE __u32 saved_mxcsr(const struct task_struct___lookahead *task)
{
	const struct fpu___lookahead *fpu;

	if (bpf_core_field_exists(task->thread.fpu))
		fpu = &task->thread.fpu;
	else
		fpu = (void *)bpf_get_current_task() +
		      bpf_core_type_size(struct task_struct___lookahead);
	return BPF_CORE_READ(fpu, fpstate, regs.fxsave.mxcsr);
}

/* The verifier allows only whole-word loads at constant offsets from the context. */
#define LOOKAHEAD_REGISTER(context, name) (*(const volatile __u64 *)&(context)->regs.name)

INLINE void lookahead_start_from(struct lookahead_start *start,
				 const struct bpf_perf_event_data *context, __u32 depth)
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
	start->mxcsr = saved_mxcsr(task);
	start->depth = depth;
}
