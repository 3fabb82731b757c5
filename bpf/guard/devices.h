/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells files that are plain memory when mapped from all others, which count as devices. */
#pragma once

#include <linux/magic.h>

#include "bpf/common/kernel.h"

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

#pragma clang attribute pop

/* Only known file systems pass, since sysfs and procfs present PCI registers as regular files. */
INLINE bool stores_plain_files(const struct super_block *system)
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

/*
 * Accepts the rings of io_uring and perf, and BPF maps. It goes by name, because VFIO's devices are
 * anonymous inodes too.
 */
INLINE bool is_kernel_ring(const struct file *file)
{
	char name[sizeof("[perf_event]") + 1] = {};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	return !bpf_strncmp(name, sizeof(name), "[io_uring]") ||
	       !bpf_strncmp(name, sizeof(name), "[perf_event]") ||
	       !bpf_strncmp(name, sizeof(name), "bpf-map");
}

INLINE bool is_ordinary_memory(const struct file *file)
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
