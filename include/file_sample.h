/* SPDX-License-Identifier: BSD-2-Clause */
/* How BPF tells of a file as soon as a sample lands in it. Shared by BPF and user space. */
#pragma once

#include "unwind_files.h"

#define MAX_SAMPLED_FILES 8192

/*
 * perf's mmap records give one file another path or device for each way in which it was reached, as
 * in two containers of one image. So BPF reports each way. The addresses of the mount and the
 * dentry are only compared, and the cgroup guards against their reuse by the next container.
 */
struct sampled_file {
	struct unwind_file contents;
	__u64 mount;
	__u64 dentry;
	__u64 cgroup_id;
};

struct file_sample {
	struct sampled_file file;
	__u64 address;
	__u64 time;
	__u32 pid;
	__u32 uid; /* the effective uid and gid */
	__u32 gid;
	__u32 unused;
};
