/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the current process's mappings, which the kernel calls virtual memory areas. */
#pragma once

#include "bpf/common/kernel.h"

#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct maple_tree___vma {
	void *ma_root;
};

struct mm_struct___vma {
	struct maple_tree___vma mm_mt;
};

struct vm_area_struct___vma {
	unsigned long vm_start;
	unsigned long vm_end;
	unsigned long vm_flags;
	struct mm_struct___vma *vm_mm;
};

struct task_struct___vma {
	struct mm_struct___vma *mm;
};

#pragma clang attribute pop

/* Returns the address of the vm_area_struct that holds `address`, or 0. */
__u64 vma_find(__u64 address);
