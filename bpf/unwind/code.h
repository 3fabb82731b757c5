/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* From an address in the current process to the rule for unwinding it. */
#pragma once

#include "bpf/common/inode.h"
#include "bpf/common/vma.h"
#include "unwind_files.h"

/*
 * Loaders map privately: shared code is a JIT compiler's view of its own output. The file of a
 * device is never opened for a table.
 */
#define IS_LOADED_CODE(flags) (((flags) & (VM_EXEC | VM_SHARED | VM_IO | VM_PFNMAP)) == VM_EXEC)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file___unwind {
	struct inode___contents *f_inode;
};

struct mm_struct___unwind {
	struct {
		__u64 ctx_id;
		void *vdso;
	} context;
	int mm_lock_seq; /* from Linux 6.4 */
};

struct mm_struct___seqcount {
	struct {
		unsigned int sequence;
	} mm_lock_seq; /* from Linux 6.14 */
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

/* A mapping, and the table of its file. */
struct code {
	__u64 start;
	__u64 size;
	__u64 offset;  /* the file offset of `start` */
	__u32 table;   /* 0 for anonymous code, whose shape has no height */
	__u32 missing; /* the file has no table yet */
	struct unwind_shape shape;
};

/*
 * Returns false unless the address is executable. It asks user space for a table that is missing.
 */
int unwind_find_code(__u64 address, __u64 now, struct code *code);

/* The current process is mapping this inode as code. A file is asked for only once. */
int unwind_expect(__u64 inode_address);

/* Finds the rule for an offset, in a table that has pages. Returns false if the table is gone. */
int unwind_find_rule(const struct code *code, __u32 offset, struct unwind_rule *rule);
