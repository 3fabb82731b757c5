/* SPDX-License-Identifier: BSD-2-Clause */
/* How BPF asks for unwind tables, and finds them. Shared by BPF and user space. */
#pragma once

#include "unwind_table.h"

#define UNWIND_MAX_FRAMES 128
#define UNWIND_MAX_FILES 4096

/* A file's contents, as the kernel tells them apart. All zeros is the vDSO. */
struct unwind_file {
	__u64 inode;
	__u64 size;
	__u64 changed_seconds;
	__u32 changed_nanoseconds;
	__u32 device;
};

/* What BPF knows of a file's unwind table. Times are on the monotonic clock. */
struct unwind_entry {
	__u32 table; /* a number that is never reused; 0 while the file has no table */
	__u32 failures;
	__u64 ask_after; /* when BPF may next ask for the missing table */
	__u64 used_at;   /* written by BPF, to within UNWIND_USE_GRAIN */
	struct unwind_shape shape;
};

/* `used_at` is coarse, so that CPUs seldom write to an entry that they all read. */
#define UNWIND_USE_GRAIN 250000000ULL

struct unwind_page_key {
	__u32 table;
	__u32 page;
};

/* The address in a request for a file whose mapping is still being made. */
#define UNWIND_ANY_ADDRESS 0

/* A file that needs a table, and a process that has it mapped. */
struct unwind_request {
	struct unwind_file file;
	__u64 address;
	__u64 pid;
	__u32 uid; /* the effective uid and gid: a file that they cannot read gets no table */
	__u32 gid;
};
