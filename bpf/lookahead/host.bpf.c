/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The part of host.h that the kernel provides. A native test has its own. */
#include "bpf/lookahead/host.h"

#include "bpf/common/vma.h"

GLOBAL int host_find_code(__u64 address, struct code_mapping *mapping)
{
	const struct vm_area_struct___vma *area = (void *)vma_find(address);
	__u64 start, end, flags;

	if (!mapping || !area)
		return 0;

	start = BPF_CORE_READ(area, vm_start);
	end = BPF_CORE_READ(area, vm_end);
	flags = BPF_CORE_READ(area, vm_flags);
	if (address < start || address >= end || !(flags & VM_EXEC))
		return 0;

	*mapping = (struct code_mapping){ start, end, flags & VM_WRITE };
	return 1;
}
