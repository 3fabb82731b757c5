/* SPDX-License-Identifier: BSD-2-Clause */
/* What the live sources share with user space, besides the tables. */
#pragma once

#include <linux/types.h>

enum scope {
	SCOPE_MACHINE,
	SCOPE_TREE, /* a process and its descendants */
	SCOPE_CGROUP,
};

#define TREE_MAX_PROCESSES 32768

enum membership {
	MEMBER_NOW = 1,
	MEMBER_AFTER_EXEC,
};

/* One per CPU, written by that CPU alone and never reset. */
struct source_stats {
	__u64 runs;    /* in scope or not */
	__u64 periods; /* their sum, to hold against the event's count */
	__u64 time;    /* nanoseconds spent on the samples in scope */
	__u64 tree_full;
} __attribute__((aligned(64)));
