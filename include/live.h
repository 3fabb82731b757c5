/* SPDX-License-Identifier: BSD-2-Clause */
/* What the live sources share with user space, besides the tables. */
#pragma once

#include <linux/types.h>

#include "traces.h"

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

struct source_settings {
	__u32 flags; /* the enum sample_flag bits that every sample gets */
	__u32 depth;
	__u32 counters;       /* whether the entries have branch counters */
	__u32 ring_registers; /* whether the kernel should write each sample to the ring as well */
	__u32 kernel_only;
	__u32 user_only;
	__u32 in_nmi;
	__u32 has_call_chain; /* the event records one anyway, so no stack is walked */
};

enum probe_kind {
	PROBE_FUNCTION,
	PROBE_RETURN,
	PROBE_TRACEPOINT,
	PROBE_USER,
};

enum relation {
	RELATION_LESS = 1 << 0,
	RELATION_EQUAL = 1 << 1,
	RELATION_GREATER = 1 << 2,
};

#define PROBE_MAX_GATES 8192

struct probe_settings {
	__u64 start; /* of the kernel function */
	__u64 end;
	__u64 rate; /* snapshots a second on each CPU, at most */
	__s64 value;
	__u32 relations;   /* which enum relation a return value may have to `value` */
	__u32 value_shift; /* the bits of the register that the function's type leaves undefined */
	__u32 value_is_signed;
	__u32 kind;
};

/* Each CPU has its own statistics, which it alone writes, and which are never reset. */
struct source_stats {
	__u64 runs;      /* of the program, whether the task was in scope or not */
	__u64 throttles; /* the samples after which the kernel held the event back */
	__u64 time;      /* nanoseconds spent on the samples in scope */
	__u64 tree_full;
	__u64 probes_skipped;
	__u64 probe_entries;
	struct traces traces;
} __attribute__((aligned(64)));

#define EXCLUSION_MAX_CPUS 8192
#define EXCLUSION_MAX_KEYS 192

/*
 * While anything is excluded, so is every cgroup deeper than this, since not all of its ancestors
 * are looked at.
 */
#define EXCLUSION_MAX_DEPTH 64

/* Cgroups are known by the hashes of their names, as a unit gets a new cgroup at each start. */
struct exclusions {
	__u64 root;                     /* the id of the cgroup that paths begin at */
	__u64 keys[EXCLUSION_MAX_KEYS]; /* of paths and of units; a 0 ends them */
	__u8 cpus[EXCLUSION_MAX_CPUS];
};

/* A path's key is its parent's times this odd number, plus the hash of its name. */
#define PATH_FACTOR 0x9e3779b97f4a7c15ULL
#define PATH_FACTOR_INVERSE 0xf1de83e19937733dULL

#define UNIT_KEY(name_hash) (~(name_hash))
