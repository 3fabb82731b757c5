/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The look-ahead source: the branches that the sampled thread is about to take. x86-64 only. */
#include "bpf/aggregate/records.h"
#include "bpf/common/arch.h"
#include "bpf/lookahead/settling.h"
#include "bpf/lookahead/trace.h"
#include "bpf/lookahead/weight.h"
#include "bpf/lookahead/x86/start.h"
#include "bpf/sources/capture.h"

PER_CPU(lookahead_scratch, struct scratch);

struct tracer {
	struct lookahead_start start;
	__u32 samples_to_pass; /* before the next trace */
};

PER_CPU(lookahead_tracers, struct tracer);

#define ACCOUNT_COUNT 4096

/* Programs that share an account, or CPUs that race for one, change a stride but falsify no weight.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, ACCOUNT_COUNT);
	__type(key, __u32);
	__type(value, __u64);
} lookahead_accounts SEC(".maps");

/*
 * The gaps between traces are random, so that they fall into step with no program. They are also
 * under twice the stride, so that even a short run gets its share of traces.
 */
INLINE bool is_drawn(struct tracer *tracer)
{
	if (tracer->samples_to_pass) {
		tracer->samples_to_pass--;
		return false;
	}
	tracer->samples_to_pass = bpf_get_prandom_u32() % (2 * source.trace_stride - 1);
	return true;
}

/*
 * Thins out the drawn samples of a program that has settled. A program is a name in a cgroup.
 * Returns how many drawn samples this one stands for, or 0 if it gets no trace.
 */
GLOBAL int thin_out(const struct sample *sample)
{
	const __u64 *name;
	__u64 *account, factor;
	__u32 key;

	if (!sample || !source.settling_charge)
		return 1;

	name = (const __u64 *)sample->comm;
	key = hash_add(hash_add(hash_add(hash_seed, name[0]), name[1]), sample->process.cgroup_id) %
	      ACCOUNT_COUNT;
	account = bpf_map_lookup_elem(&lookahead_accounts, &key);
	if (!account)
		return 1;

	factor = settling_factor(*account, sample->time);
	if (bpf_get_prandom_u32() % factor)
		return 0;
	*account = settling_charge(*account, sample->time, source.settling_charge);
	return factor;
}

/* Fills the sample's entries if the thread may be traced. Returns an enum trace_end. */
INLINE int trace(struct bpf_perf_event_data *context, struct sample *sample)
{
	__u16 segment = LOOKAHEAD_REGISTER(context, cs);
	struct tracer *tracer;
	const __u32 zero = 0;
	__u32 stride;
	int end;

	if (!IS_USER_MODE(segment))
		return TRACE_KERNEL_MODE;
	if (segment != MODE_USER_64)
		return TRACE_NOT_64_BIT;

	tracer = bpf_map_lookup_elem(&lookahead_tracers, &zero);
	if (!tracer)
		return LOOKAHEAD_INTERNAL;
	stride = is_drawn(tracer) ? source.trace_stride * thin_out(sample) : 0;
	if (!stride)
		return TRACE_NOT_DRAWN;

	lookahead_start_from(&tracer->start, context, source.depth);
	end = lookahead_trace(&tracer->start, sample);
	sample->weight = stride * trace_weight(&tracer->start.work, sample->entry_count,
					       source.trace_measure);
	return end;
}

GLOBAL int count_trace(__u64 end, __u32 length)
{
	struct source_stats *stats = own_stats();
	__u32 bucket = 0;

	pin(end);
	if (!stats || end >= TRACE_END_COUNT)
		return 0;

	stats->traces.ends[end]++;
	if (end >= LOOKAHEAD_STOP_COUNT && end != TRACE_DEVICE)
		return 0;

	while (bucket < TRACE_LENGTH_BUCKETS - 1 && length >> bucket)
		bucket++;
	stats->traces.lengths[bucket]++;
	stats->traces.branches += length;
	return 0;
}

SEC("perf_event")
int sample_lookahead(struct bpf_perf_event_data *context)
{
	struct scratch *scratch = capture(context, &lookahead_scratch);
	__u32 end;

	if (!scratch)
		return 0;

	end = trace(context, &scratch->sample);
	scratch->sample.trace_end = end;
	count_trace(end, scratch->sample.entry_count);
	return submit(scratch);
}
