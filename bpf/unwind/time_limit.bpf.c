/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Limits a stack in an NMI to the time that the kernel still allows perf's handlers. */
#include "bpf/unwind/time_limit.h"

#include "nmi_budget.h"

/* User space keeps the budget up to date. It is all zeros unless the samples come in an NMI. */
struct nmi_budget nmi_budget = {};

/* Set once a stack has been cut for lack of time, so that user space can explain why. */
__u32 nmi_budget_ran_out = 0;

INLINE __u64 read_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (const void *)address);
	return word;
}

GLOBAL __u64 unwind_time_allowed(__u64 own_sum)
{
	__u64 allowance = nmi_budget.allowance, sum = nmi_usual_sum(allowance) + own_sum;

	if (allowance && nmi_budget.sum_address) {
		__u64 cpu_offset = read_word(nmi_budget.cpu_offsets_address +
					     bpf_get_smp_processor_id() * sizeof(__u64));

		allowance = (__u32)read_word(nmi_budget.allowance_address);
		sum = read_word(nmi_budget.sum_address + cpu_offset);
	}
	return allowance ? nmi_time_left(allowance, sum) : NO_TIME_LIMIT;
}
