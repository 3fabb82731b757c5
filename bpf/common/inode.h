/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tells a file's contents apart by its inode, its size and the time of its last change. */
#pragma once

#include "bpf/common/kernel.h"
#include "unwind_files.h"

/* From Linux 6.13, the top bit of a ctime's nanoseconds is a flag, which this mask removes. */
#define NANOSECONDS_MASK 0x7fffffff

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct timespec64___contents {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block___contents {
	__u32 s_dev;
};

struct inode___contents {
	struct super_block___contents *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	/* Kernels have kept the time of the last change in three ways, oldest first. */
	struct timespec64___contents i_ctime;
	struct timespec64___contents __i_ctime;
	__s64 i_ctime_sec;
	__u32 i_ctime_nsec;
};

#pragma clang attribute pop

INLINE void identify_contents(const struct inode___contents *inode, struct unwind_file *file)
{
	file->device = BPF_CORE_READ(inode, i_sb, s_dev);
	file->inode = BPF_CORE_READ(inode, i_ino);
	file->size = BPF_CORE_READ(inode, i_size);

	if (bpf_core_field_exists(inode->i_ctime)) {
		file->changed_seconds = BPF_CORE_READ(inode, i_ctime.tv_sec);
		file->changed_nanoseconds = BPF_CORE_READ(inode, i_ctime.tv_nsec);
	} else if (bpf_core_field_exists(inode->__i_ctime)) {
		file->changed_seconds = BPF_CORE_READ(inode, __i_ctime.tv_sec);
		file->changed_nanoseconds = BPF_CORE_READ(inode, __i_ctime.tv_nsec);
	} else if (bpf_core_field_exists(inode->i_ctime_sec)) {
		file->changed_seconds = BPF_CORE_READ(inode, i_ctime_sec);
		file->changed_nanoseconds = BPF_CORE_READ(inode, i_ctime_nsec) & NANOSECONDS_MASK;
	}
}
