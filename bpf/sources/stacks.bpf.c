/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stacks source: call stacks on a timer, and no branches. It works on any machine. */
#include "bpf/sources/capture.h"

PER_CPU(stacks_scratch, struct scratch);

SEC("perf_event")
int sample_stacks(struct bpf_perf_event_data *context)
{
	struct scratch *scratch = capture(context, &stacks_scratch);

	return scratch ? submit(scratch) : 0;
}
