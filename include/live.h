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
	__u64 settling_charge; /* nanoseconds for each trace; 0 if the stride is fixed */
	__u32 flags;           /* the enum sample_flag bits that every sample gets */
	__u32 depth;
	__u32 trace_stride;   /* one sample in this many gets a trace, on average */
	__u32 trace_measure;  /* an enum trace_measure */
	__u32 counters;       /* whether the entries have branch counters */
	__u32 ring_registers; /* whether the kernel should write each sample to the ring as well */
	__u32 kernel_only;
	__u32 user_only;
	__u32 in_nmi;
	__u32 has_call_chain; /* the event records a call chain itself, so no stack is walked */
};

enum probe_kind {
	PROBE_FUNCTION,
	PROBE_RETURN,
	PROBE_TRACEPOINT,
	PROBE_USER,
};

/* No x86 CPU's branch record has more entries than this. */
#define PROBE_MAX_ENTRIES 32

#define PROBE_MAX_FUNCTIONS 8192

/* A function of the kernel's own that runs probes' programs. */
struct probe_function {
	__u64 start;
	__u64 size;
};

struct probe_settings {
	__u64 start; /* the address of the kernel function */
	__u64 rate;  /* snapshots a second on each CPU, at most */

	/* A return probe wants the results from `lowest_result` to `result_span` above it. */
	__s64 lowest_result;
	__u64 result_span;
	__u64 result_mask; /* the bits of the register that the function's type defines */
	__u64 result_sign; /* the sign bit of the function's type, or 0 */

	/* The addresses of these symbols of the kernel; 0 for one that it lacks. */
	__u64 driver_state;    /* cpu_hw_events */
	__u64 cpu_offsets;     /* __per_cpu_offset */
	__u64 return_hook;     /* arch_rethook_trampoline, to which a kretprobe diverts a return */
	__u64 trampoline_gate; /* __bpf_prog_enter_recur, which precedes an fexit program */

	__u32 kind;
};

/* Each CPU has its own statistics, which it alone writes, and which are never reset. */
struct source_stats {
	__u64 runs;      /* runs of the program, whether the task was in scope or not */
	__u64 throttles; /* the samples after which the kernel held the event back */
	__u64 time;      /* nanoseconds spent on the samples in scope */
	__u64 tree_full;
	__u64 probes_skipped;
	__u64 probe_entries;
	__u64 empty_snapshots;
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
	__u64 keys[EXCLUSION_MAX_KEYS]; /* hashes of the excluded paths and units; a 0 ends them */
	__u8 cpus[EXCLUSION_MAX_CPUS];
};

/* A path's key is its parent's times this odd number, plus the hash of its name. */
#define PATH_FACTOR 0x9e3779b97f4a7c15ULL
#define PATH_FACTOR_INVERSE 0xf1de83e19937733dULL

#define UNIT_KEY(name_hash) (~(name_hash))
