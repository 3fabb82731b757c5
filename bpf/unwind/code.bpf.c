/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Finds the table for an address through the kernel's own mappings. Tables belong to files, so
 * nothing is kept for a process, and a fork, an exec or a dlopen needs no help from user space.
 */
#include "bpf/unwind/code.h"
#include "bpf/common/inode.h"
#include "bpf/scope/task.h"

#define PAGE_SHIFT 12

/* The unwind table of each file. Only user space adds and removes entries. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, UNWIND_MAX_FILES);
	__type(key, struct unwind_file);
	__type(value, struct unwind_entry);
} unwind_files SEC(".maps");

/* Requests for tables. One that finds the ring full is made again by the next sample. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16384);
} unwind_requests SEC(".maps");

__u64 unwind_requests_full = 0;

INLINE void ask(struct unwind_request *request)
{
	const struct cred *cred = ((struct task_struct *)bpf_get_current_task_btf())->real_cred;

	request->pid = current_pid();
	request->uid = cred->euid.val;
	request->gid = cred->egid.val;
	if (bpf_ringbuf_output(&unwind_requests, request, sizeof(*request), 0) < 0)
		__sync_fetch_and_add(&unwind_requests_full, 1);
}

INLINE void find_table(struct unwind_request *request, __u64 now, struct code *code)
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

GLOBAL int unwind_find_code(__u64 address, __u64 now, struct code *code)
{
	const struct vm_area_struct___unwind *area = (void *)vma_find(address);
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

	if (file && IS_LOADED_CODE(flags)) {
		code->offset = BPF_CORE_READ(area, vm_pgoff) << PAGE_SHIFT;
		identify_contents(BPF_CORE_READ(file, f_inode), &request.file);
	} else if (code->start != (__u64)BPF_CORE_READ(area, vm_mm, context.vdso)) {
		return true;
	}
	find_table(&request, now, code);
	return true;
}

GLOBAL int unwind_expect(__u64 inode_address)
{
	struct unwind_request request = { .address = UNWIND_ANY_ADDRESS };

	if (!inode_address)
		return 0;

	identify_contents((const void *)inode_address, &request.file);
	if (!bpf_map_lookup_elem(&unwind_files, &request.file))
		ask(&request);
	return 0;
}

/*
 * User space runs this on a file that it has mapped, to get its table before any sample needs it.
 */
SEC("raw_tp")
int unwind_foresee(struct bpf_raw_tracepoint_args *context)
{
	struct code code = {};

	vma_begin_sample();
	unwind_find_code(context->args[0], bpf_ktime_get_ns(), &code);
	return 0;
}
