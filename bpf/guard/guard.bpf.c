/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps a list of the address spaces that are known to map no device.
 *
 * An exec makes a clean one, a fork copies its parent's state, and a call of mmap with anything
 * but ordinary memory marks it before the mapping exists. Since only what is listed as clean is
 * read, an entry that does not fit fails closed. User space checks whatever has no entry.
 */
#include "bpf/guard/devices.h"
#include "bpf/guard/x86/mmap_call.h"
#include "bpf/scope/address_spaces.h"
#include "bpf/unwind/expect.h"

/* User space runs this program with a notice's space and time, and whether it found no device. */
SEC("raw_tp")
int guard_verdict(struct bpf_raw_tracepoint_args *context)
{
	__u64 space = context->args[0];
	struct guard_entry *entry = bpf_map_lookup_elem(&guard_spaces, &space);

	if (!entry || entry->since != context->args[1])
		return 0;

	if (context->args[2]) {
		change_state(entry, GUARD_UNVETTED, GUARD_APPROVED);
	} else {
		entry->state = GUARD_DEVICE;
		entry->pid = 0;
	}
	return 0;
}

INLINE void mark_own_space(void)
{
	const struct guard_entry marked = { .state = GUARD_DEVICE };
	__u64 space = own_space();
	struct guard_entry *entry;

	bpf_map_update_elem(&guard_spaces, &space, &marked, BPF_NOEXIST);
	entry = bpf_map_lookup_elem(&guard_spaces, &space);
	if (!entry)
		return;

	if (entry->state != GUARD_DEVICE)
		entry->pid = 0;
	entry->state = GUARD_DEVICE;
	if (task_in_scope())
		announce(space, entry);
}

/* The unwinder shares the hook, rather than have a second one slow every mmap. */
INLINE void judge_mapping(const struct file *file, __u64 rights, __u64 flags)
{
	if (!is_ordinary_memory(file))
		mark_own_space();
	else if ((rights & PROT_EXEC) && (flags & MAP_TYPE) == MAP_PRIVATE &&
		 unwind_expects_tables())
		unwind_expect((__u64)BPF_CORE_READ(file, f_inode));
}

/* The preferred hook on mmap: it costs other system calls nothing, and sees the very file. */
SEC("fentry/security_mmap_file")
int guard_mmap_file(const __u64 *arguments)
{
	const struct file *file = (const struct file *)arguments[0];

	if (file)
		judge_mapping(file, arguments[1], arguments[2]);
	return 0;
}

/* The hook on mmap for kernels without fentry. It takes every 32-bit mmap for a device's. */
SEC("raw_tp/sys_enter")
int guard_system_call(struct bpf_raw_tracepoint_args *context)
{
	const struct pt_regs___guard *registers = (const void *)context->args[0];
	const struct file *file = file_to_map(registers, context->args[1]);

	if (file)
		judge_mapping(file, BPF_CORE_READ(registers, dx), BPF_CORE_READ(registers, r10));
	else if (is_32_bit_mmap(context->args[1]))
		mark_own_space();
	return 0;
}

/*
 * A child inherits its parent's state. Its mappings were copied before this hook runs, so any
 * device among them has marked the parent by now.
 */
SEC("raw_tp/sched_process_fork")
int guard_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (struct task_struct *)context->args[1];
	__u64 space = own_space(), copy = (__u64)BPF_CORE_READ(child, mm);
	struct guard_entry *parent = bpf_map_lookup_elem(&guard_spaces, &space);
	struct guard_entry entry = {};

	if (!copy || copy == space)
		return 0;

	if (parent && (parent->state == GUARD_CLEAN || parent->state == GUARD_DEVICE)) {
		entry.state = parent->state;
		entry.since = parent->since;
	}
	if (bpf_map_update_elem(&guard_spaces, &copy, &entry, BPF_ANY) < 0)
		bpf_map_delete_elem(&guard_spaces, &copy);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int guard_exec(void *context)
{
	struct guard_entry entry = { .since = bpf_ktime_get_ns(), .state = GUARD_CLEAN };
	__u64 space = own_space();

	(void)context;
	bpf_map_update_elem(&guard_spaces, &space, &entry, BPF_ANY);
	if (unwind_expects_tables())
		unwind_expect_program();
	return 0;
}

SEC("raw_tp/exit_mmap")
int guard_exit(struct bpf_raw_tracepoint_args *context)
{
	__u64 space = context->args[0];

	bpf_map_delete_elem(&guard_spaces, &space);
	return 0;
}
