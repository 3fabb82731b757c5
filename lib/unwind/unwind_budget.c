/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/unwind/unwind_budget.h"

#include "lib/base/files.h"
#include "lib/kernel/privileges.h"
#include "lib/symbols/kallsyms.h"

#define SHARE_PATH "/proc/sys/kernel/perf_cpu_time_max_percent"

/*
 * Returns the time that the kernel allows a sample: a percentage of the time between samples at the
 * highest rate. Percentages of 0 and 100 turn the rule off, and then the result is 0.
 */
static uint64_t read_allowance(void)
{
	long share = read_integer(SHARE_PATH, 0), rate = read_integer(MAX_RATE_PATH, 0);

	return share > 0 && share < 100 && rate > 0 ? max(SECOND / rate * share / 100, 1) : 0;
}

static bool note_variable(const struct kallsyms_line *line, void *context)
{
	struct nmi_budget *found = context;

	if (streq(line->name, "running_sample_length"))
		found->sum_address = line->address;
	else if (streq(line->name, "perf_sample_allowed_ns"))
		found->allowance_address = line->address;
	else if (streq(line->name, "__per_cpu_offset"))
		found->cpu_offsets_address = line->address;
	return !found->sum_address || !found->allowance_address || !found->cpu_offsets_address;
}

void nmi_budget_update(struct nmi_budget *budget)
{
	struct nmi_budget found = { .allowance = read_allowance() };

	/* BPF looks at the addresses only once there is an allowance. */
	if (found.allowance && !budget->allowance) {
		kallsyms_visit(KALLSYMS_PATH, note_variable, &found);
		budget->allowance_address = found.allowance_address;
		budget->cpu_offsets_address = found.cpu_offsets_address;
		budget->sum_address = found.allowance_address && found.cpu_offsets_address
					      ? found.sum_address
					      : 0;
	}
	__atomic_store_n(&budget->allowance, found.allowance, __ATOMIC_RELEASE);
}
