/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Keeps a list of the address spaces that are known to map no device.
 *
 * An exec makes a clean one, a fork copies its parent's state, and a call of mmap with anything
 * but ordinary memory marks it before the mapping exists. Since only what is listed as clean is
 * read, an entry that does not fit fails closed. User space vets whatever has no entry.
 */
#include "guard.h"

#include "devices.h"
#include "task.h"
#include "unwind/expect.h"

#define VETTING_RETRY 2000000000ULL

/* No verdict from before this time holds. User space moves it if a hook has missed a call. */
__u64 guard_valid_from = 0;

/* Times that each of the next two was found full. */
__u64 guard_spaces_full = 0;
__u64 guard_notices_full = 0;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, GUARD_MAX_SPACES);
	__type(key, __u64); /* the address of its mm_struct */
	__type(value, struct guard_entry);
} guard_spaces SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} guard_notices SEC(".maps");

static __always_inline __u64 own_space(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (__u64)task->mm;
}

static __always_inline bool notify(__u64 space, const struct guard_entry *entry, __u32 pid)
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

static __always_inline void announce(__u64 space, struct guard_entry *entry)
{
	__u32 pid = current_pid();

	if (entry->pid != pid && notify(space, entry, pid))
		entry->pid = pid;
}

/* Another thread may mark the space at any moment, and that must win. */
static __always_inline void move(struct guard_entry *entry, __u32 from, __u32 to)
{
	__sync_val_compare_and_swap(&entry->state, from, to);
}

__noinline int guard_state(void)
{
	__u64 space = own_space(), now;
	struct guard_entry *entry = bpf_map_lookup_elem(&guard_spaces, &space);

	if (!entry && space) {
		bpf_map_update_elem(&guard_spaces, &space, &(struct guard_entry){}, BPF_NOEXIST);
		entry = bpf_map_lookup_elem(&guard_spaces, &space);
		if (!entry)
			__sync_fetch_and_add(&guard_spaces_full, 1);
	}
	if (!entry)
		return GUARD_UNVETTED;

	if (entry->state == GUARD_DEVICE) {
		announce(space, entry);
		return GUARD_DEVICE;
	}
	if (entry->since < guard_valid_from)
		move(entry, GUARD_CLEAN, GUARD_UNVETTED);
	else if (entry->state == GUARD_APPROVED && entry->pid == current_pid())
		move(entry, GUARD_APPROVED, GUARD_CLEAN);
	if (entry->state == GUARD_CLEAN)
		return GUARD_CLEAN;

	now = bpf_ktime_get_ns();
	if (entry->since < guard_valid_from || now - entry->since > VETTING_RETRY) {
		move(entry, GUARD_APPROVED, GUARD_UNVETTED);
		entry->pid = current_pid();
		entry->since = now;
		if (!notify(space, entry, entry->pid))
			entry->since = 0;
	}
	return GUARD_UNVETTED;
}

/* User space runs this with a notice's space and time, and what it found. */
SEC("raw_tp")
int guard_verdict(struct bpf_raw_tracepoint_args *context)
{
	__u64 space = context->args[0];
	struct guard_entry *entry = bpf_map_lookup_elem(&guard_spaces, &space);

	if (!entry || entry->since != context->args[1])
		return 0;

	if (context->args[2]) {
		move(entry, GUARD_UNVETTED, GUARD_APPROVED);
	} else {
		entry->state = GUARD_DEVICE;
		entry->pid = 0;
	}
	return 0;
}

static __always_inline void mark_own_space(void)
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
static __always_inline void judge_mapping(const struct file *file, __u64 rights, __u64 flags)
{
	if (!is_ordinary_memory(file))
		mark_own_space();
	else if ((rights & PROT_EXEC) && (flags & MAP_TYPE) == MAP_PRIVATE &&
		 unwind_expects_tables())
		unwind_expect((__u64)BPF_CORE_READ(file, f_inode));
}

/* The better hook: it costs other system calls nothing, and sees the very file. */
SEC("fentry/security_mmap_file")
int guard_mmap_file(const __u64 *arguments)
{
	const struct file *file = (const struct file *)arguments[0];

	if (file)
		judge_mapping(file, arguments[1], arguments[2]);
	return 0;
}

/* For kernels without fentry. It does not look into the 32-bit calls. */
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

/* The child's mappings were copied before this, so a mark that its parent has by now is enough. */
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
