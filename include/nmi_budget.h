/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How long a stack may take in an NMI. Shared by BPF and user space.
 *
 * Each CPU keeps a sum of the times of perf's NMI handlers, which loses a 128th at each. When the
 * sum passes 128 times the allowance of one handler, perf_sample_event_took() lowers
 * kernel.perf_event_max_sample_rate for good. A stack may use what the sum lacks of that ceiling.
 */
#pragma once

#include <linux/types.h>

#define NMI_HANDLERS_SUMMED 128

/* One part in this many of the ceiling is left for the rest of the handler, and for delays. */
#define NMI_RESERVE_PART 16

/*
 * No stack is begun with less than one part in this many of the ceiling left: a few whole stacks
 * tell more than many that are cut short.
 */
#define NMI_START_PART 32

struct nmi_budget {
	__u64 allowance; /* in nanoseconds, by the sysctls; 0 if the kernel does not judge */

	/* The kernel's own variables, or 0 where kallsyms has no data. */
	__u64 allowance_address;
	__u64 sum_address; /* per CPU */
	__u64 cpu_offsets_address;
};

static inline __u64 nmi_sum_after(__u64 sum, __u64 handler_time)
{
	return sum - sum / NMI_HANDLERS_SUMMED + handler_time;
}

/* The kernel settles on an allowance of which the average handler takes four fifths. */
static inline __u64 nmi_usual_sum(__u64 allowance)
{
	return allowance * NMI_HANDLERS_SUMMED / 5 * 4;
}

/* Returns the nanoseconds that this sample's stack may take, or 0 if it has to be left out. */
static inline __u64 nmi_time_left(__u64 allowance, __u64 sum)
{
	__u64 ceiling = allowance * NMI_HANDLERS_SUMMED;
	__u64 usable = ceiling - ceiling / NMI_RESERVE_PART;

	return sum + ceiling / NMI_START_PART > usable ? 0 : usable - sum;
}
