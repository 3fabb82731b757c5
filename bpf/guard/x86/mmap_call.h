/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads the arguments of mmap at the sys_enter tracepoint, by the conventions of x86-64. It is
 * compiled for every architecture, since user space names the hook that uses it.
 */
#pragma once

#include "bpf/common/kernel.h"

#define MAP_ANONYMOUS 0x20
#define SYSCALL_MMAP 9
#define SYSCALL_X32 0x40000000
#define SYSCALL_32_MMAP 90
#define SYSCALL_32_MMAP2 192
#define TS_COMPAT 2

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct thread_info___guard {
	__u32 status;
};

struct task_struct___guard {
	struct thread_info___guard thread_info;
	struct files_struct *files;
};

struct pt_regs___guard {
	unsigned long dx;
	unsigned long r8;
	unsigned long r10;
};

#pragma clang attribute pop

/* A 64-bit program can make the 32-bit calls too, so the thread's status decides. */
INLINE bool is_32_bit_mmap(__u32 call)
{
	const struct task_struct___guard *task;

	if (call != SYSCALL_32_MMAP && call != SYSCALL_32_MMAP2)
		return false;

	task = (const void *)bpf_get_current_task();
	return BPF_CORE_READ(task, thread_info.status) & TS_COMPAT;
}

/* The file that a 64-bit system call is about to map, or NULL. */
INLINE const struct file *file_to_map(const struct pt_regs___guard *registers, __u32 call)
{
	const struct task_struct___guard *task;
	const struct fdtable *table;
	struct file *file = NULL;
	__u32 fd;

	if ((call & ~SYSCALL_X32) != SYSCALL_MMAP || BPF_CORE_READ(registers, r10) & MAP_ANONYMOUS)
		return NULL;

	task = (const void *)bpf_get_current_task();
	fd = BPF_CORE_READ(registers, r8);
	table = BPF_CORE_READ(task, files, fdt);
	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}
