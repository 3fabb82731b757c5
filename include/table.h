/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The layout of a counting table. Shared by BPF and user space.
 *
 *     | head | index of CPU 0 | index of CPU 1 | ... | records ...          |
 *
 * Records of all kinds are appended to one shared area, so no split of the memory has to be
 * guessed, one busy CPU can use all of it, and a drain reads only what was used. A CPU finds its
 * own records through its own index, so counting needs no atomic operation. The index is only a
 * cache: when it forgets a record, a second one is appended and the drain adds the two.
 *
 * The last quarter of that area is only for processes that have taken little, so one that never
 * repeats itself, like a busy JIT, cannot crowd out the others.
 *
 * Records refer to each other by their offset in the table. Offset 0 means none.
 */
#pragma once

#include "counters.h"
#include "sample.h"

#define GENERATIONS 2
#define CALLERS_ALL (SAMPLE_MAX_FRAMES - 1)

/* A batch has enough samples to spread a system call's cost, and few enough to stay in cache. */
#define REPLAY_BATCH 128

/* An index slot is a record's offset in words, under a few bits of its hash. */
#define SLOT_OFFSET_BITS 25
#define TABLE_MAX_SIZE (8U << SLOT_OFFSET_BITS)
#define BUCKET_SLOTS 4

#define STEP_FACTORS 5

struct bucket {
	__u32 slots[BUCKET_SLOTS];
};

struct table_layout {
	__u32 size;
	__u32 buckets; /* the buckets in each CPU's index; a power of two */
	__u32 records_at;
	__u32 watermark; /* the bytes of records at which a drain is asked for */
};

/* Processes are spread over this many accounts by a hash of their pid, seeded anew in each run. */
#define TABLE_ACCOUNTS 256

struct table_head {
	__u64 used; /* bytes of records; may overshoot the room once the table is full */
	__u64 drain_requested;
	__u64 over_share;             /* whether a process was kept out of the last quarter */
	struct counters unattributed; /* samples whose process found no room */
	__u32 taken[TABLE_ACCOUNTS];  /* bytes of records, for each account */
} __attribute__((aligned(64)));

enum record_kind {
	RECORD_NONE,
	RECORD_CGROUP,
	RECORD_PROCESS,
	RECORD_CALLERS,
	RECORD_STACK,
	RECORD_STEP,
	RECORD_REGISTER,
	RECORD_STOP,
	RECORD_TRACE,
};

struct record {
	__u64 hash; /* identifies the record: equal hashes are taken for equal keys */
	__u32 process;
	__u16 size;
	__u16 kind : 4;
	__u16 flags : 12; /* the sample's enum sample_flag bits */
};

/* The times of a record's first and last samples. The drain finds its mappings by them. */
struct span {
	__u64 first;
	__u64 last;
};

#define CGROUP_NAME_SIZE 256

/* One directory of a cgroup's path. It belongs to no process. */
struct cgroup_record {
	struct record record;
	__u64 id;
	__u64 parent; /* the parent's id; 0 at the root of the hierarchy */
	char name[CGROUP_NAME_SIZE];
};

struct process_record {
	struct record record;
	struct process_key key;
	char comm[COMM_SIZE];
	char thread[COMM_SIZE];
	__u64 first_time;
	struct counters counters;
};

struct callers_record {
	struct record record;
	__u64 frames[];
};

struct stack_record {
	struct record record;
	struct span seen;
	__u64 samples;
	__u64 branches;
	__u64 mispredicted;
	__u64 predicted;
	__u64 cost; /* the sum of the branches' cycles, or under SAMPLE_LOOKAHEAD of their weights
		     */
	__u16 depth[CONTEXT_COUNT];
	__u64 frames[];
};

/* A step's counts. The fields that change come first, so counting touches fewer cache lines. */
struct step_record {
	struct record record;
	struct span seen;
	__u64 cost; /* the sum of the edge's cycles, or under TRAIT_WEIGHED of its traces' weights
		     */
	__u64 range_cycles;
	__u32 count;
	__u32 traits;
	__u64 from;
	__u64 to;
	__u64 next_from; /* 0: no range follows */
	__u32 callers;
	__u32 range_callers; /* read only if a range follows */
};

struct register_record {
	struct record record;
	struct span seen;
	__u64 address;
	__u64 number;
	struct register_summary summary;
};

/* Where look-ahead traces ended early; struct trace_stop in lib/profile/records.h has the fields.
 */
struct stop_record {
	struct record record;
	struct span seen;
	__u64 count;
	__u64 weight;
	__u64 start;
	__u64 at;
	__u32 end;
	__u32 at_once;
};

/* One look-ahead trace. It is never looked up, and so has no hash. */
struct trace_record {
	struct record record;
	__u64 weight;
	__u64 length;
	__u32 steps[]; /* the offsets of their records, newest first */
};
