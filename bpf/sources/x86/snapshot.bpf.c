/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The snapshot source: the branches that led to a probe. A counting event keeps the hardware
 * recording. The record is taken before anything else is done, since every branch of the probe's
 * own pushes one of the path's out. Only x86 has the helper.
 */
#include "bpf/sources/capture.h"

#define NANOSECONDS 1000000000ULL
#define FRAMES_OF_ONE_CONTEXT (SAMPLE_MAX_FRAMES / 2)

extern const volatile struct probe_settings probe;
extern __u32 probe_armed;

struct probe_scratch {
	struct scratch scratch;
	__u64 second;
	__u64 taken; /* in that second */
	__u64 busy;  /* a program on a uprobe can be preempted */
	__u32 trimmed;
};

PER_CPU(snapshot_scratch, struct probe_scratch);

/* The functions through which a tracepoint reaches its programs. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PROBE_MAX_GATES);
	__type(key, __u64);
	__type(value, __u8);
} snapshot_gates SEC(".maps");

INLINE bool enters_gate(const struct entry *entry)
{
	__u64 to = entry->to;

	return bpf_map_lookup_elem(&snapshot_gates, &to);
}

/* Whether this is the last branch of the path, all newer ones being the probe's. */
INLINE bool ends_path(const struct sample *sample, __u32 index)
{
	const struct entry *entry = &BOUNDED(sample->entries, index);

	switch (probe.kind) {
	case PROBE_FUNCTION:
		return entry->to == probe.start;
	case PROBE_RETURN:
		return entry->from >= probe.start && entry->from < probe.end;
	case PROBE_TRACEPOINT:
		return index && enters_gate(&BOUNDED(sample->entries, index - 1)) &&
		       !enters_gate(entry);
	default:
		return entry->from < kernel_start && entry->to < kernel_start;
	}
}

static long find_path(__u32 index, void *context)
{
	struct probe_scratch *own = *(struct probe_scratch **)context;

	if (ends_path(&own->scratch.sample, index))
		return LOOP_STOP;
	own->trimmed++;
	return LOOP_NEXT;
}

static long move_entry(__u32 index, void *context)
{
	struct probe_scratch *own = *(struct probe_scratch **)context;

	BOUNDED(own->scratch.sample.entries, index) =
		BOUNDED(own->scratch.sample.entries, index + own->trimmed);
	return LOOP_NEXT;
}

INLINE void trim(struct probe_scratch *own, __u32 count)
{
	own->trimmed = 0;
	bpf_loop(count, find_path, &own, 0);
	count -= own->trimmed;
	own->scratch.sample.entry_count = count < source.depth ? count : source.depth;
	bpf_loop(own->scratch.sample.entry_count, move_entry, &own, 0);
}

INLINE void take_stacks(void *context, struct sample *sample)
{
	const __u32 room = FRAMES_OF_ONE_CONTEXT * sizeof(__u64);
	__u64 first = 0;
	long size;

	if (probe.kind != PROBE_USER) {
		size = bpf_get_stack(context, sample->frames, room, 0);
		first = size > 0 ? size / sizeof(__u64) : 0;
	}
	sample->depth[CONTEXT_KERNEL] = first;

	pin(first);
	if (first > FRAMES_OF_ONE_CONTEXT || sample->process.owner_uid == OWNER_UNKNOWN)
		return;
	size = bpf_get_stack(context, &sample->frames[first], room, BPF_F_USER_STACK);
	sample->depth[CONTEXT_USER] = size > 0 ? size / sizeof(__u64) : 0;
}

INLINE bool within_rate(struct probe_scratch *own, __u64 now)
{
	if (now / NANOSECONDS != own->second) {
		own->second = now / NANOSECONDS;
		own->taken = 0;
	}
	return own->taken++ < probe.rate;
}

INLINE void count_snapshot(void *context, struct probe_scratch *own, __u32 count)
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

	task_identify(sample);
	sample->period = 1;
	sample->flags = 0;
	sample->surplus_entries = 0;
	sample->register_mask = 0;
	__builtin_memset(sample->depth, 0, sizeof(sample->depth));
	take_stacks(context, sample);
	trim(own, count);
	stats->probe_entries += own->trimmed;
	submit(&own->scratch);
}

INLINE bool is_wanted(__s64 value)
{
	value = probe.value_is_signed
			? (__s64)((__u64)value << probe.value_shift) >> probe.value_shift
			: (__s64)((__u64)value << probe.value_shift >> probe.value_shift);
	if (value == probe.value)
		return probe.relations & RELATION_EQUAL;
	return probe.relations & (value < probe.value ? RELATION_LESS : RELATION_GREATER);
}

INLINE int snapshot(void *context, bool wanted)
{
	const __u32 zero = 0;
	struct probe_scratch *own = bpf_map_lookup_elem(&snapshot_scratch, &zero);
	struct source_stats *stats;
	long size;

	if (!own || !wanted || !probe_armed)
		return 0;
	if (__sync_lock_test_and_set(&own->busy, 1)) {
		stats = own_stats();
		if (stats && task_in_scope())
			stats->probes_skipped++;
		return 0;
	}

	/*
	 * The whole record is read, since the depth that was asked for leaves out the probe's part.
	 */
	size = bpf_get_branch_snapshot(own->scratch.sample.entries,
				       sizeof(own->scratch.sample.entries), 0);
	count_snapshot(context, own, size > 0 ? size / sizeof(struct entry) : 0);
	own->busy = 0;
	return 0;
}

/* This program serves kprobes, their return probes, and uprobes. */
SEC("kprobe")
int snapshot_probe(struct pt_regs *registers)
{
	return snapshot(registers, probe.kind != PROBE_RETURN || is_wanted((__s64)registers->rax));
}

SEC("raw_tp")
int snapshot_tracepoint(void *context)
{
	return snapshot(context, true);
}
