/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The aggregator, as the sources see it. */
#pragma once

#include "bpf/common/kernel.h"
#include "table.h"

/*
 * The return addresses of one context at some point of a branch record: those pushed while
 * replaying the record, then what is left of the sampled stack. Nothing is copied.
 */
struct call_stack {
	__u32 next_frame;
	__u32 end_frame;
	__u32 pushed_count;
	__u32 record; /* offset of the innermost callers' record, or CALLERS_UNKNOWN */
	__u64 pushed[SAMPLE_MAX_ENTRIES];
	__u32 covered[SAMPLE_MAX_ENTRIES]; /* what `record` was before each push */
};

#define MAX_REMOVED_FRAMES 4

/* The search for where a branch record meets the stack; see skid.bpf.c. */
struct skid {
	/* The function being searched: the addresses seen in it, and the first one seen. */
	__u64 low, high, anchor;
	__u64 removed[MAX_REMOVED_FRAMES]; /* frames that have left the stack, innermost first */
	__u32 removed_count;
	bool in_kernel;
	bool found;
};

/* Longer runs spread the cost of a callback, but the verifier checks each entry of a run apart. */
#define RUN_LENGTH 16

/* Entries that are counted together; see runs.bpf.c. */
struct run {
	__u64 seed; /* a hash of what the run's entries have in common */
	__u32 planned;
	__u32 sum;
	__u64 hashes[RUN_LENGTH];
	__u32 slots[RUN_LENGTH];
};

/* The aggregator's state for one sample. Each entry program has its own, in per-CPU memory. */
struct sample_state {
	__u32 generation;
	__u32 index_at;
	__u32 bucket_mask; /* masks a hash to a bucket's offset in the index */
	__u32 process;
	__u32 account;
	__u32 flags;
	__u32 position; /* the index of the entry to count next */
	bool has_range; /* whether a range lies between that entry and the next newer one */
	__u32 callers;  /* offsets of the callers' records for that entry's edge and range */
	__u32 range_callers;
	__u64 step_seed;             /* a hash of the process, the flags and the mappings */
	__u64 factors[STEP_FACTORS]; /* a copy of step_factors, to spare a register */
	__u64 weight;                /* the sample's, rounded */
	struct run run;
	/* For each entry of a trace, its step's slot as in the index, or 0 if it was dropped. */
	__u32 steps[SAMPLE_MAX_ENTRIES];
	__u32 past_steps[RUN_LENGTH]; /* a run's slots are copied whole, and may reach into this */
	bool approximate;
	struct counters counters;
	struct call_stack user;
	struct call_stack kernel;
	struct skid skid;
};

/* The per-CPU memory in which a live source builds and counts a sample. */
struct scratch {
	struct sample sample;
	struct sample_state state;
};

extern const volatile __u64 kernel_start;

/* Chooses the table for a sample. A shard (a live source's CPU) counts one sample at a time. */
int aggregate_begin(struct sample *sample, struct sample_state *state, __u32 shard);

/* Finds the record of the sample's process, and the callers of its newest entry. */
int aggregate_before_entries(struct sample *sample, struct sample_state *state);

/* Counts each entry as a step or drops it, and adds it to the sample's counters either way. */
int count_entries(struct sample *sample, struct sample_state *state);

/* Gives a look-ahead trace's steps their weight, and keeps their order and where it stopped. */
int keep_trace(struct sample *sample, struct sample_state *state);

/* Counts the sample's records other than steps, and adds its counters to its process. */
int aggregate_after_entries(struct sample *sample, struct sample_state *state);

/*
 * Counts a sample, after aggregate_begin(). Inline, since count_entries() nests five calls deep. A
 * program that never has a trace says so by a constant, which spares the verifier that code.
 */
INLINE void aggregate_sample(struct sample *sample, struct sample_state *state, bool is_trace)
{
	aggregate_before_entries(sample, state);
	count_entries(sample, state);
	if (is_trace)
		keep_trace(sample, state);
	aggregate_after_entries(sample, state);
}
