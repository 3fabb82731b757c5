// SPDX-License-Identifier: BSD-2-Clause
/* Keeps what the BPF helpers say about the first samples. test_pmu_bpf.py reads `seen`. */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_OBSERVATIONS 16
#define MAX_WORDS 192

/* A helper's result, in bytes, and its buffer. */
struct answer {
	__s64 size;
	__u64 words[MAX_WORDS];
};

struct observation {
	__u64 ip;
	__u64 period;
	struct answer kernel_stack;
	struct answer user_stack;
	struct answer branches;
	struct answer counters;
};

struct {
	__u64 runs;
	struct answer snapshot;
	struct observation observations[MAX_OBSERVATIONS];
} seen;

struct perf_sample_data {
	__u64 *br_stack_cntr;
} __attribute__((preserve_access_index));

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
} __attribute__((preserve_access_index));

/* Looking it up from user space makes the kernel pass over BPF programs meanwhile. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, char[1 << 20]);
} ballast SEC(".maps");

static void read_counters(void *context, struct observation *into)
{
	struct bpf_perf_event_data_kern *kernel_context = context;
	__u64 size = (__u64)into->branches.size / sizeof(struct perf_branch_entry) * sizeof(__u64);
	__u64 *counters;

	/* Or the compiler checks the bound before dividing, where the verifier cannot follow. */
	barrier_var(size);
	if (!bpf_core_field_exists(((struct perf_sample_data *)0)->br_stack_cntr) ||
	    size > sizeof(into->counters.words))
		return;

	counters = BPF_CORE_READ(kernel_context, data, br_stack_cntr);
	if (counters && bpf_probe_read_kernel(into->counters.words, size, counters) == 0)
		into->counters.size = size;
}

SEC("perf_event")
int observe(struct bpf_perf_event_data *context)
{
	const __u32 room = MAX_WORDS * sizeof(__u64);
	__u64 run = __sync_fetch_and_add(&seen.runs, 1);
	struct observation *into;

	if (run >= MAX_OBSERVATIONS)
		return 0;

	into = &seen.observations[run];
	into->ip = context->regs.rip;
	into->period = context->sample_period;
	into->kernel_stack.size = bpf_get_stack(context, into->kernel_stack.words, room, 0);
	into->user_stack.size =
		bpf_get_stack(context, into->user_stack.words, room, BPF_F_USER_STACK);
	into->branches.size = bpf_read_branch_records(context, into->branches.words, room, 0);
	read_counters(context, into);
	return 0;
}

SEC("raw_tp")
int take_snapshot(void)
{
	seen.snapshot.size =
		bpf_get_branch_snapshot(seen.snapshot.words, sizeof(seen.snapshot.words), 0);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
