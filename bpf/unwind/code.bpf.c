/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the table for an address through the kernel's own mappings. Tables belong to files, so
 * nothing is kept for a process, and a fork, an exec or a dlopen needs no help from user space.
 */
#include "code.h"

#include "bpf/inode.h"
#include "bpf/lookahead/host.h"
#include "bpf/task.h"
#include "expect.h"

#define VM_EXEC 0x4
#define VM_SHARED 0x8
#define PAGE_SHIFT 12

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file___unwind {
	struct inode___contents *f_inode;
};

struct mm_struct___unwind {
	struct {
		__u64 ctx_id;
		void *vdso;
	} context;
	struct file___unwind *exe_file;
	int mm_lock_seq; /* from 6.4 */
};

struct mm_struct___seqcount {
	struct {
		unsigned int sequence;
	} mm_lock_seq; /* from 6.14 */
};

struct vm_area_struct___unwind {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file___unwind *vm_file;
	struct mm_struct___unwind *vm_mm;
};

#pragma clang attribute pop

/* Only user space adds and removes entries. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, UNWIND_MAX_FILES);
	__type(key, struct unwind_file);
	__type(value, struct unwind_entry);
} unwind_files SEC(".maps");

/* A request that finds no room is made again by the next sample. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16384);
} unwind_requests SEC(".maps");

__u64 unwind_requests_full = 0;

static __always_inline void ask(struct unwind_request *request)
{
	const struct cred *cred = ((struct task_struct *)bpf_get_current_task_btf())->real_cred;

	request->pid = current_pid();
	request->uid = cred->euid.val;
	request->gid = cred->egid.val;
	if (bpf_ringbuf_output(&unwind_requests, request, sizeof(*request), 0) < 0)
		__sync_fetch_and_add(&unwind_requests_full, 1);
}

static __always_inline void find_table(struct unwind_request *request, __u64 now, struct code *code)
{
	struct unwind_entry *entry = bpf_map_lookup_elem(&unwind_files, &request->file);

	if (entry && (__s64)(now - entry->used_at) > (__s64)UNWIND_USE_GRAIN)
		entry->used_at = now;
	if (entry && entry->table) {
		code->table = entry->table;
		code->shape = entry->shape;
		return;
	}

	code->missing = true;
	if (!entry || now >= entry->ask_after)
		ask(request);
}

__noinline int unwind_find_code(__u64 address, __u64 now, struct code *code)
{
	const struct vm_area_struct___unwind *area = (void *)lookahead_find_area(address);
	struct unwind_request request = { .address = address };
	const struct file___unwind *file;
	__u64 flags;

	if (!code || !area)
		return false;
	flags = BPF_CORE_READ(area, vm_flags);
	if (!(flags & VM_EXEC))
		return false;

	*code = (struct code){ .start = BPF_CORE_READ(area, vm_start) };
	code->size = BPF_CORE_READ(area, vm_end) - code->start;
	file = BPF_CORE_READ(area, vm_file);

	/* Loaders map privately. Shared code is a JIT compiler's view of its own output. */
	if (file && !(flags & VM_SHARED)) {
		code->offset = BPF_CORE_READ(area, vm_pgoff) << PAGE_SHIFT;
		identify_contents(BPF_CORE_READ(file, f_inode), &request.file);
	} else if (code->start != (__u64)BPF_CORE_READ(area, vm_mm, context.vdso)) {
		return true;
	}
	find_table(&request, now, code);
	return true;
}

__noinline int unwind_expect(__u64 inode_address)
{
	struct unwind_request request = { .address = UNWIND_ANY_ADDRESS };

	if (!inode_address)
		return 0;

	identify_contents((const void *)inode_address, &request.file);
	if (!bpf_map_lookup_elem(&unwind_files, &request.file))
		ask(&request);
	return 0;
}

/* The kernel maps a program without a system call. */
__noinline int unwind_expect_program(void)
{
	const struct mm_struct___unwind *mm = (void *)bpf_get_current_task_btf()->mm;

	return unwind_expect((__u64)BPF_CORE_READ(mm, exe_file, f_inode));
}

__noinline __u64 unwind_mappings_version(void)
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

/* Run by user space on a file that it has mapped, to have its table before any sample needs it. */
SEC("raw_tp")
int unwind_foresee(struct bpf_raw_tracepoint_args *context)
{
	struct code code = {};

	unwind_find_code(context->args[0], bpf_ktime_get_ns(), &code);
	return 0;
}
