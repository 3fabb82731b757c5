/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The global functions of vma.h. */
#include "bpf/common/vma.h"

GLOBAL int vma_begin_sample(void)
{
	const struct task_struct___vma *task = (void *)bpf_get_current_task_btf();
	struct vma_scratch *scratch = vma_own_scratch();

	if (!scratch)
		return 0;

	scratch->mm = (__u64)task->mm;
	scratch->known_count = 0;
	__builtin_memset(scratch->pages_read, 0, sizeof(scratch->pages_read));
	return 0;
}

GLOBAL __u64 vma_find(__u64 address)
{
	struct vma_scratch *scratch = vma_own_scratch();
	const struct known_area *known;

	if (!scratch)
		return 0;

	known = vma_recall(scratch, address);
	if (known)
		return known->pointer;
	return vma_learn(scratch, address)
		       ? BOUNDED(scratch->known, scratch->known_count - 1).pointer
		       : 0;
}
