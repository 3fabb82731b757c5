/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Asks for an unwind table as its file is mapped, ahead of the samples that will need it. Most code
 * on a whole machine is never sampled, so there this is not loaded.
 */
#include "bpf/common/vma.h"
#include "bpf/scope/task.h"
#include "bpf/unwind/code.h"

struct ma_state___expect {
	struct maple_tree___vma *tree;
} __attribute__((preserve_access_index));

/* Runs at each store into a maple tree, so it sees mmap and costs other system calls nothing. */
SEC("raw_tp/ma_write")
int expect_code(struct bpf_raw_tracepoint_args *context)
{
	const struct ma_state___expect *cursor = (const void *)context->args[1];
	const struct vm_area_struct___unwind *area = (const void *)context->args[3];
	const struct task_struct___vma *task = (void *)bpf_get_current_task();

	if (area && IS_LOADED_CODE(BPF_CORE_READ(area, vm_flags)) &&
	    BPF_CORE_READ(cursor, tree) == &BPF_CORE_READ(task, mm)->mm_mt && task_in_scope())
		unwind_expect((__u64)BPF_CORE_READ(area, vm_file, f_inode));
	return 0;
}
