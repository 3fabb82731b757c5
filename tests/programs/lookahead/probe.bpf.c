/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs and times the interpreter at each sample, and can stop the thread where it was sampled. */
#include "probe.h"
#include "bpf/lookahead/trace.h"
#include "bpf/lookahead/x86/start.h"

#define SIGSTOP 19
#define USER_64_BIT_CODE 0x33

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u32 depth = LOOKAHEAD_DEFAULT_DEPTH;
const volatile __u32 stops_thread = 0;

/* Cleared by a sample that stops the thread, and set again once the sampler has checked it. */
__u32 armed = 1;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct probe_report);
} scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 22);
} reports SEC(".maps");

SEC("perf_event")
int probe(struct bpf_perf_event_data *context)
{
	const __u32 zero = 0;
	struct probe_report *report = bpf_map_lookup_elem(&scratch, &zero);
	__u64 began;

	if (!report || !armed || (__u16)LOOKAHEAD_REGISTER(context, cs) != USER_64_BIT_CODE)
		return 0;

	began = bpf_ktime_get_ns();
	vma_begin_sample();
	lookahead_start_from(&report->start, context, depth);
	report->stop = lookahead_trace(&report->start, &report->sample);
	report->nanoseconds = bpf_ktime_get_ns() - began;

	if (bpf_ringbuf_output(&reports, report, PROBE_REPORT_SIZE, BPF_RB_NO_WAKEUP))
		return 0;
	if (stops_thread && bpf_send_signal_thread(SIGSTOP) == 0)
		armed = 0;
	return 0;
}
