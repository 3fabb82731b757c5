/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The hardware source: the branch record that the PMU took with the sample. It runs in an NMI. */
#include "capture.h"

#include <linux/perf_event.h>

_Static_assert(sizeof(struct entry) == sizeof(struct perf_branch_entry), "filled in place");

/* What the event's branch filter means for the counting rules. */
const volatile __u32 hardware_flags = 0;
const volatile __u32 hardware_depth = SAMPLE_MAX_ENTRIES;

SCRATCH_MAP(hardware_scratch);

SEC("perf_event")
int sample_hardware(struct bpf_perf_event_data *context)
{
	struct scratch *scratch = capture(context, &hardware_scratch);
	long size;

	if (!scratch)
		return 0;

	size = bpf_read_branch_records(context, scratch->sample.entries,
				       hardware_depth * sizeof(struct entry), 0);
	if (size > 0)
		scratch->sample.entry_count = size / sizeof(struct entry);
	scratch->sample.flags |= hardware_flags;
	return submit(scratch);
}
