/* SPDX-License-Identifier: BSD-2-Clause */
/* What every source hands to the aggregator. Shared by BPF and user space. */
#pragma once

#include <linux/types.h>

#include "registers.h"

#define SAMPLE_MAX_ENTRIES 128
#define SAMPLE_MAX_FRAMES 256
#define COMM_SIZE 16

/* Where code ran. A stack holds its frames in this order, innermost first. */
enum context {
	CONTEXT_HYPERVISOR,
	CONTEXT_KERNEL,
	CONTEXT_USER,
	CONTEXT_GUEST_KERNEL,
	CONTEXT_GUEST_USER,
	CONTEXT_GUEST, /* a guest, not known to be in its kernel or its user space */
	CONTEXT_COUNT,
};

/* The kernel's PERF_BR_* values. */
enum branch_type {
	BRANCH_UNKNOWN,
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_INDIRECT_JUMP,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_SYSCALL,
	BRANCH_SYSRET,
	BRANCH_CONDITIONAL_CALL,
	BRANCH_CONDITIONAL_RETURN,
	BRANCH_EXCEPTION_RETURN,
	BRANCH_INTERRUPT,
	BRANCH_SYSTEM_ERROR,
	BRANCH_NO_TRANSACTION,
	BRANCH_EXTENDED,
	BRANCH_TYPE_COUNT,
};

#define SPEC_WRONG_PATH 1
#define CYCLES_SATURATED 0xffff

/* Branch counters: up to four, of two bits each. */
#define MAX_COUNTERS 4
#define COUNTER_BITS 2
#define COUNTER_SATURATED 3

/* A taken branch, laid out as struct perf_branch_entry so that the kernel can fill it in place. */
struct entry {
	__u64 from;
	__u64 to;
	__u64 mispredicted : 1;
	__u64 predicted : 1; /* with neither bit set, the source does not say */
	__u64 in_transaction : 1;
	__u64 aborted : 1;
	__u64 cycles : 16; /* since the previous entry; 0 is unknown */
	__u64 type : 4;
	__u64 spec : 2;
	__u64 unused : 26;
	__u64 counters : 8; /* since the previous entry; read only under SAMPLE_COUNTERS */
	__u64 length : 4;   /* a call instruction's length; read only under SAMPLE_LOOKAHEAD */
};

enum sample_flag {
	/* The event asked for user branches only. */
	SAMPLE_USER_ONLY = 1 << 0,
	/* The branch filter is narrower than "any", so other branches may lie between entries. */
	SAMPLE_FILTERED = 1 << 1,
	/* The entries are the calls that have not returned, and not the latest branches. */
	SAMPLE_CALL_STACK = 1 << 2,
	/* The entries follow the sampled stack instead of leading up to it. */
	SAMPLE_LOOKAHEAD = 1 << 3,
	/* The entries are a guest's addresses. */
	SAMPLE_GUEST = 1 << 4,
	/* The source had more frames than the sample holds. */
	SAMPLE_STACK_CUT = 1 << 5,
	/* The entries have branch counters. */
	SAMPLE_COUNTERS = 1 << 6,
	/* The stack is known to be the one just after the newest entry. */
	SAMPLE_NO_SKID = 1 << 7,
	/*
	 * The sample shares records only with those that had the same files at its user addresses.
	 * Whatever was mapped there between two of them therefore does not matter.
	 */
	SAMPLE_SAME_MAPPINGS = 1 << 8,
};

/* The owner of a process that nobody but root could have ptraced. */
#define OWNER_NONE ((__u32)-1)
/* The owner is unknown if the task has no address space, or is between two programs. */
#define OWNER_UNKNOWN ((__u32)-2)

/* Each hierarchy numbers its own cgroups, so the ids of version 1 are marked. */
#define CGROUP_ID_VERSION_1 (1ULL << 63)

/* In a thread's name, and in a filter, this stands for any text. Alone, it is any other thread. */
#define THREAD_WILDCARD '*'
#define OTHER_THREADS "*"

/* Samples are counted together only if their keys and names agree. The key has no padding. */
struct process_key {
	__u64 start_time; /* nanoseconds after boot; 0 if unknown */
	__u64 cgroup_id;  /* 0 if unknown */
	__u64 in_exec; /* the task is in an exec, or was ended by one, so the comm may be wrong */
	__u32 pid;
	__u32 exec_id;
	__u32 epoch; /* changes when code is mapped over other code */
	__u32 event; /* which of a recording's events took the sample */
	__u32 owner_uid;
	__u32 owner_gid;
	__u32 uid; /* the effective uid and gid */
	__u32 gid;
};

struct sample {
	struct process_key process;
	char comm[COMM_SIZE];
	char thread[COMM_SIZE]; /* the thread's own name; empty if unknown */
	__u64 cgroup_address;   /* a kernel pointer; read only if there is a cgroup_id */
	__u64 time;             /* on the clock of perf's mmap and fork records */
	__u64 period;
	/*
	 * In proportion to how often each branch of a look-ahead trace really runs. Like a count,
	 * it leaves out the period. It is 0 if the sample has no trace.
	 */
	__u64 weight;
	__u64 stopped_at; /* the instruction at which a trace ended early; 0 if there is none */
	__u64 trace_end;  /* an enum trace_end; read only if there is a stopped_at */
	__u64 mappings;   /* a hash of the files that are mapped at its addresses; 0 in a replay */
	__u32 flags;
	__u32 cut_reason; /* under SAMPLE_STACK_CUT, an enum counter; 0 for too many frames */
	__u32 entry_count;
	__u32 surplus_entries;      /* entries that the source saw past SAMPLE_MAX_ENTRIES */
	__u32 repeated_entries;     /* entries that the source saw, but that were stale */
	__u16 depth[CONTEXT_COUNT]; /* how many frames each context has */
	__u32 register_mask;
	__u32 tid; /* only of a recorded sample, and only to find its thread's name */
	__u64 registers[REGISTER_COUNT];
	struct entry entries[SAMPLE_MAX_ENTRIES]; /* newest first */
	__u64 frames[SAMPLE_MAX_FRAMES];
};

/*
 * A record of user branches alone stands still while its task is in the kernel, so every sample
 * there would count the same branches again. This is not for an event that counts only in user
 * mode: its samples reach the kernel only by skid, and their records are new.
 */
static inline void sample_drop_repeated_record(struct sample *sample, __u32 flags)
{
	if ((flags & (SAMPLE_USER_ONLY | SAMPLE_CALL_STACK)) != SAMPLE_USER_ONLY ||
	    !(sample->depth[CONTEXT_KERNEL] || sample->depth[CONTEXT_HYPERVISOR]))
		return;

	sample->repeated_entries = sample->entry_count;
	sample->entry_count = 0;
}
