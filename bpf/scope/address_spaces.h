/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The list of address spaces that may be read, which bpf/guard/ keeps up to date. Reading a
 * device's register can have effects, so no process that maps a device is read.
 */
#pragma once

#include "bpf/scope/task.h"
#include "guard_entry.h"

/* Returns the enum guard_state of the current address space, and has an unknown one checked. */
int guard_state(void);

extern __u64 guard_notices_full;

/* The maps are weak for the linker's sake: see `tables` in bpf/aggregate/records.h. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, GUARD_MAX_SPACES);
	__type(key, __u64); /* the address of its mm_struct */
	__type(value, struct guard_entry);
} guard_spaces __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} guard_notices __weak SEC(".maps");

INLINE __u64 own_space(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (__u64)task->mm;
}

INLINE bool notify(__u64 space, const struct guard_entry *entry, __u32 pid)
{
	struct guard_notice *notice = bpf_ringbuf_reserve(&guard_notices, sizeof(*notice), 0);

	if (!notice) {
		__sync_fetch_and_add(&guard_notices_full, 1);
		return false;
	}
	notice->space = space;
	notice->entry = *entry;
	notice->entry.pid = pid;
	bpf_get_current_comm(notice->comm, sizeof(notice->comm));
	bpf_ringbuf_submit(notice, 0);
	return true;
}

INLINE void announce(__u64 space, struct guard_entry *entry)
{
	__u32 pid = current_pid();

	if (entry->pid != pid && notify(space, entry, pid))
		entry->pid = pid;
}

/* The change is atomic: another thread may mark the space GUARD_DEVICE, and that must win. */
INLINE void change_state(struct guard_entry *entry, __u32 from, __u32 to)
{
	__sync_val_compare_and_swap(&entry->state, from, to);
}
