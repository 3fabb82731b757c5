/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The snapshot source: the branches that led to a probe. An event that never overflows keeps the
 * hardware recording. Each branch that is taken between a kernel probe and the snapshot pushes one
 * of the path's out of the record, so the code up to there runs straight. Only x86 has the helper.
 */
#include "bpf/sources/x86/snapshot.h"

#include "bpf/unwind/unwind.h"

#define NANOSECONDS 1000000000ULL

/* Of the drivers' filters, only "any" has this bit: X86_BR_JMP. */
#define RECORDS_JUMPS (1 << 9)

extern __u32 probe_armed;
extern const volatile __u32 kernel_frame_limit;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct perf_branch_stack {
	__u64 nr;
};

/* Where the Intel and AMD drivers keep one CPU's last record. */
struct cpu_hw_events {
	int lbr_users;
	struct perf_branch_stack lbr_stack;
	__u64 br_sel;
};

#pragma clang attribute pop

struct probe_scratch {
	struct scratch scratch;
	struct entry drivers[PROBE_MAX_ENTRIES]; /* a copy of the driver's buffer */
	__u64 second;
	__u64 taken; /* the snapshots taken in that second */
	__u64 busy;  /* set while a uprobe's program uses this scratch space */
};

PER_CPU(snapshot_scratch, struct probe_scratch);

/*
 * Returns how many entries of a snapshot are valid. The helper returns the hardware's whole depth,
 * and past the valid entries that has leftovers of earlier reads, which may be another process's.
 * If no event is recording, all are leftovers. Only the driver's own state tells.
 */
GLOBAL int count_valid_entries(struct probe_scratch *own, __u32 copied)
{
	const __u64 *offsets = (const __u64 *)probe.cpu_offsets;
	struct cpu_hw_events *driver;
	__u64 offset = 0, count;

	if (!own)
		return 0;

	bpf_probe_read_kernel(&offset, sizeof(offset), offsets + bpf_get_smp_processor_id());
	driver = (struct cpu_hw_events *)(probe.driver_state + offset);
	if (BPF_CORE_READ(driver, lbr_users) <= 0 ||
	    !(BPF_CORE_READ(driver, br_sel) & RECORDS_JUMPS))
		return 0;

	/* An interrupt may have read the hardware since. The count is then of other entries. */
	count = BPF_CORE_READ(driver, lbr_stack.nr);
	bpf_probe_read_kernel(own->drivers, sizeof(own->drivers),
			      (void *)&driver->lbr_stack +
				      bpf_core_type_size(struct perf_branch_stack));
	for (__u32 i = 0; i < PROBE_MAX_ENTRIES; i++) {
		const struct entry *ours = &own->scratch.sample.entries[i];

		if (i >= count || i >= copied)
			return (int)i;
		if (ours->from != own->drivers[i].from || ours->to != own->drivers[i].to)
			return 0;
	}
	return PROBE_MAX_ENTRIES;
}

INLINE long take_record(struct probe_scratch *own)
{
	return bpf_get_branch_snapshot(own->scratch.sample.entries, sizeof(own->drivers), 0);
}

INLINE bool within_rate(struct probe_scratch *own, __u64 now)
{
	if (now / NANOSECONDS != own->second) {
		own->second = now / NANOSECONDS;
		own->taken = 0;
	}
	return own->taken++ < probe.rate;
}

/*
 * Returns this CPU's scratch space, or NULL to pass over the hit. The kernel lets no two runs of a
 * kernel probe's program overlap on a CPU, but a uprobe's can be preempted by another.
 */
INLINE struct probe_scratch *claim_scratch(void)
{
	const __u32 zero = 0;
	struct probe_scratch *own = bpf_map_lookup_elem(&snapshot_scratch, &zero);
	struct source_stats *stats;

	if (unlikely(!own) || unlikely(!probe_armed))
		return NULL;
	if (probe.kind != PROBE_USER || !__sync_lock_test_and_set(&own->busy, 1))
		return own;

	stats = own_stats();
	if (stats && task_in_scope())
		stats->probes_skipped++;
	return NULL;
}

INLINE void take_kernel_stack(void *context, struct sample *sample, __u64 caller)
{
	long size = bpf_get_stack(context, &sample->frames[FIRST_WALKED_FRAME],
				  MAX_WALKED_FRAMES * sizeof(__u64), 0);
	__u32 walked = size > 0 ? size / sizeof(__u64) : 0;

	if (walked >= MAX_WALKED_FRAMES || walked >= kernel_frame_limit)
		sample->flags |= SAMPLE_STACK_CUT;
	probe_trim_stack(sample, walked, caller);
}

/* Counts one hit of the probe. `size` is what take_record() returned at a kernel probe. */
INLINE void count_hit(void *context, struct probe_scratch *own, long size, __u64 caller)
{
	struct sample *sample = &own->scratch.sample;
	struct source_stats *stats = own_stats();

	sample->time = bpf_ktime_get_ns();
	if (!stats || !task_in_scope())
		return;
	if (!within_rate(own, sample->time)) {
		stats->probes_skipped++;
		return;
	}

	/* A uprobe's record has only user branches, so it can be taken this late. */
	if (probe.kind == PROBE_USER)
		size = take_record(own);
	sample->entry_count = count_valid_entries(own, size > 0 ? size / sizeof(struct entry) : 0);

	task_identify(sample);
	sample->period = 1;
	sample->flags = 0;
	sample->cut_reason = 0;
	sample->surplus_entries = 0;
	sample->register_mask = 0;
	__builtin_memset(sample->depth, 0, sizeof(sample->depth));
	if (probe.kind != PROBE_USER) {
		take_kernel_stack(context, sample, caller);
		stats->probe_entries += probe_trim_entries(sample);
	}
	if (sample->process.owner_uid != OWNER_UNKNOWN)
		unwind_at_probe(sample);

	if (sample->entry_count > source.depth)
		sample->entry_count = source.depth;
	stats->empty_snapshots += !sample->entry_count;
	submit(&own->scratch);
}

/* Whether a return value is wanted. If it is, no branch is taken, which spares the record. */
INLINE bool is_wanted(__u64 result)
{
	__u64 value = ((result & probe.result_mask) ^ probe.result_sign) - probe.result_sign;

	return likely(value - probe.lowest_result <= probe.result_span);
}

/*
 * Returns the return address of a trampoline's function. Above the arguments lie a slot for the
 * result if the trampoline has one, the frame pointer, and on most kernels the return address of
 * the patched call.
 */
INLINE __u64 trampoline_caller(__u64 *arguments)
{
	__u64 words[2] = {};

	bpf_probe_read_kernel(words, sizeof(words),
			      arguments + wrap(bpf_get_func_arg_cnt(arguments), 16) + 2);
	return is_at_patch_site(words[0]) ? words[1] : words[0];
}

/* The loader makes this an fexit program for a return probe. */
SEC("fentry")
int snapshot_trampoline(__u64 *arguments)
{
	struct probe_scratch *own;
	__u64 result = 0;
	long size;

	if (probe.kind == PROBE_RETURN) {
		bpf_get_func_ret(arguments, &result);
		if (!is_wanted(result))
			return 0;
	}
	own = claim_scratch();
	if (!own)
		return 0;

	size = take_record(own);
	count_hit(arguments, own, size, trampoline_caller(arguments));
	return 0;
}

/* This program serves kprobes, their return probes, and uprobes. */
SEC("kprobe")
int snapshot_probe(struct pt_regs *registers)
{
	struct probe_scratch *own;
	__u64 caller = 0;
	long size = 0;

	if (probe.kind == PROBE_RETURN && !is_wanted(registers->rax))
		return 0;
	own = claim_scratch();
	if (!own)
		return 0;

	if (probe.kind != PROBE_USER)
		size = take_record(own);
	if (probe.kind == PROBE_FUNCTION)
		bpf_probe_read_kernel(&caller, sizeof(caller), (void *)registers->rsp);
	else
		caller = registers->rip;
	count_hit(registers, own, size, caller);
	own->busy = 0;
	return 0;
}

SEC("raw_tp")
int snapshot_tracepoint(void *context)
{
	struct probe_scratch *own = claim_scratch();

	if (!own)
		return 0;

	count_hit(context, own, take_record(own), 0);
	return 0;
}
