/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a walk starts from on x86-64: the thread's registers, and the version of its mappings. */
#include "bpf/common/arch.h"
#include "bpf/unwind/x86/frame.h"

/* Every stack of the kernel lies above this, with four levels of page tables or five. */
#define LOWEST_KERNEL_STACK 0xff00000000000000ULL

/* Each CPU's entry stack lies in this area. */
#define CPU_ENTRY_AREA 0xfffffe0000000000ULL
#define CPU_ENTRY_AREA_SIZE (1ULL << 39)

#define SLOT(name) __builtin_offsetof(struct pt_regs, name)

INLINE void take_registers(__u64 *into, const struct pt_regs *from)
{
	/* The kernel allows only whole loads at constant offsets from a context. */
	const volatile struct pt_regs *registers = from;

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

/*
 * The kernel is pushing or popping the thread's registers. Those from `offset` on in pt_regs are
 * saved there, and the others are in the CPU, where the syscall instruction leaves rip in rcx.
 */
INLINE void take_unsaved(struct unwinding *state, __u64 offset)
{
	state->known = BIT(UNWIND_RIP) | BIT(UNWIND_RBX) | BIT(UNWIND_RBP) |
		       (offset <= SLOT(rsp) ? BIT(UNWIND_RSP) : 0);
	if (offset > SLOT(rbp))
		state->registers[UNWIND_RBP] = state->interrupted[UNWIND_RBP];
	if (offset > SLOT(rbx))
		state->registers[UNWIND_RBX] = state->interrupted[UNWIND_RBX];
	if (offset > SLOT(rip))
		state->registers[UNWIND_RIP] = state->interrupted[UNWIND_RCX];
}

/* On its way out, the kernel has restored all registers but these two, which it still uses. */
INLINE bool is_leaving_kernel(const struct unwinding *state)
{
	__u64 difference = 0;

	for (__u32 i = 0; i < UNWIND_RIP; i++)
		if (i != UNWIND_RSP && i != UNWIND_RDI)
			difference |= state->registers[i] ^ state->interrupted[i];
	return !difference;
}

/*
 * An NMI can come before the kernel has saved the thread's registers at `saved_at`, which then has
 * some or all of the previous entry's. The stack pointer tells how far the kernel has got. Returns
 * false if the registers are nowhere to be found, as on the way into an interrupt or a fault.
 */
INLINE bool mend_registers(struct unwinding *state, __u64 saved_at)
{
	__u64 stack = state->interrupted[UNWIND_RSP];

	if (stack - CPU_ENTRY_AREA < CPU_ENTRY_AREA_SIZE)
		return is_leaving_kernel(state);

	if (stack > saved_at && stack <= saved_at + sizeof(struct pt_regs)) {
		take_unsaved(state, stack - saved_at);
	} else if (stack && stack < LOWEST_KERNEL_STACK) {
		take_unsaved(state, sizeof(struct pt_regs));
		state->registers[UNWIND_RSP] = stack;
		state->known |= BIT(UNWIND_RSP);
	}
	return true;
}

INLINE void reset_walk(struct unwinding *state, __u64 segment)
{
	state->known = BIT(UNWIND_RIP + 1) - 1;
	state->deferred = 0;
	state->exact = true;
	state->chained = false;
	state->copy_size = 0;
	state->mode = (__u8)segment;
}

/* Takes the user registers that the kernel saved on entry, and returns their address. */
INLINE __u64 take_saved_registers(struct unwinding *state)
{
	__u64 pointer = bpf_task_pt_regs(bpf_get_current_task_btf()), saved_at;
	struct pt_regs saved;

	/* The verifier takes the copy of a pointer for a number, and allows arithmetic. */
	bpf_probe_read_kernel(&saved_at, sizeof(saved_at), &pointer);
	bpf_probe_read_kernel(&saved, sizeof(saved), (void *)saved_at);
	take_registers(state->registers, &saved);
	reset_walk(state, saved.cs);
	return saved_at;
}

/* For a sample in the kernel, the user registers are those that were saved on kernel entry. */
GLOBAL int unwind_begin(struct bpf_perf_event_data *context, struct unwinding *state)
{
	__u64 segment = context->regs.cs, saved_at;

	if (!state)
		return false;

	pin(segment);
	if (IS_USER_MODE(segment)) {
		take_registers(state->registers, &context->regs);
		reset_walk(state, segment);
		return true;
	}

	saved_at = take_saved_registers(state);
	take_registers(state->interrupted, &context->regs);
	return !source.in_nmi || mend_registers(state, saved_at);
}

GLOBAL int unwind_begin_at_probe(struct unwinding *state)
{
	if (state)
		take_saved_registers(state);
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
