/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells files that are plain memory when mapped from all others, which count as devices. */
#pragma once

#include <linux/magic.h>

#include "kernel.h"

#define TYPE_MASK 0170000
#define TYPE_CHARACTER 0020000
#define TYPE_REGULAR 0100000
#define TYPE_SOCKET 0140000
#define DEV_ZERO (1 << 20 | 5)
#define FS_REQUIRES_DEV 1
#define ZFS_MAGIC 0x2fc12fc1

#define PROT_EXEC 0x4
#define MAP_PRIVATE 0x2
#define MAP_TYPE 0xf
#define MAP_ANONYMOUS 0x20
#define SYSCALL_MMAP 9
#define SYSCALL_X32 0x40000000
#define SYSCALL_32_MMAP 90
#define SYSCALL_32_MMAP2 192
#define TS_COMPAT 2

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file_system_type {
	int fs_flags;
};

struct super_block {
	unsigned long s_magic;
	struct file_system_type *s_type;
};

struct inode {
	unsigned short i_mode;
	__u32 i_rdev;
	struct super_block *i_sb;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
};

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

/* A list of what is known, since sysfs and procfs present PCI registers as regular files. */
static __always_inline bool stores_plain_files(const struct super_block *system)
{
	switch (BPF_CORE_READ(system, s_magic)) {
	case TMPFS_MAGIC:
	case RAMFS_MAGIC:
	case HUGETLBFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
	case NFS_SUPER_MAGIC:
	case V9FS_MAGIC:
	case FUSE_SUPER_MAGIC:
	case CEPH_SUPER_MAGIC:
	case SMB2_SUPER_MAGIC:
	case ZFS_MAGIC:
		return true;
	default:
		return BPF_CORE_READ(system, s_type, fs_flags) & FS_REQUIRES_DEV;
	}
}

/* The rings of io_uring and perf, and BPF maps. VFIO's devices are anonymous inodes too. */
static __always_inline bool is_kernel_ring(const struct file *file)
{
	char name[sizeof("[perf_event]") + 1] = {};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return !bpf_strncmp(name, sizeof(name), "[io_uring]") ||
	       !bpf_strncmp(name, sizeof(name), "[perf_event]") ||
	       !bpf_strncmp(name, sizeof(name), "bpf-map");
}

static __always_inline bool is_ordinary_memory(const struct file *file)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	const struct super_block *system = BPF_CORE_READ(inode, i_sb);

	if (BPF_CORE_READ(system, s_magic) == ANON_INODE_FS_MAGIC)
		return is_kernel_ring(file);

	switch (BPF_CORE_READ(inode, i_mode) & TYPE_MASK) {
	case TYPE_REGULAR:
		return stores_plain_files(system);
	case TYPE_CHARACTER:
		return BPF_CORE_READ(inode, i_rdev) == DEV_ZERO;
	case TYPE_SOCKET:
		return true;
	default:
		return false;
	}
}

/* The rest is for x86-64. A 64-bit program can make the 32-bit calls too. */
static __always_inline bool is_32_bit_mmap(__u32 call)
{
	const struct task_struct___guard *task;

	if (call != SYSCALL_32_MMAP && call != SYSCALL_32_MMAP2)
		return false;

	task = (const void *)bpf_get_current_task();
	return BPF_CORE_READ(task, thread_info.status) & TS_COMPAT;
}

/* The file that a 64-bit system call is about to map, or NULL. */
static __always_inline const struct file *file_to_map(const struct pt_regs___guard *registers,
						      __u32 call)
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
