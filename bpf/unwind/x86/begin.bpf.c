/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a walk starts from on x86-64: the thread's registers, and the version of its mappings. */
#include "bpf/common/arch.h"
#include "bpf/unwind/x86/frame.h"

INLINE void take_registers(struct unwinding *state, const struct pt_regs *from)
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
GLOBAL int unwind_begin(struct bpf_perf_event_data *context, struct unwinding *state)
{
	__u64 segment = context->regs.cs;
	struct pt_regs saved;

	if (!state)
		return 0;

	pin(segment);
	if (IS_USER_MODE(segment)) {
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
	state->copy_size = 0;
	state->mode = (__u8)segment;
	return 0;
}

GLOBAL __u64 unwind_mappings_version(void)
{
	const struct mm_struct___unwind *mm = (void *)bpf_get_current_task_btf()->mm;
	const struct mm_struct___seqcount *newer = (const void *)mm;

	if (!mm)
		return 0;
	if (bpf_core_field_exists(mm->mm_lock_seq))
		return mm->context.ctx_id << 32 | (__u32)mm->mm_lock_seq;
	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		return mm->context.ctx_id << 32 | newer->mm_lock_seq.sequence;
	return 0;
}
