// SPDX-License-Identifier: BSD-2-Clause
/* Loading: finds the unexported symbols, and takes the places of the real PMU driver. */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/static_call.h>

#include "test_pmu.h"

struct kernel_symbols kernel_symbols;

void *(*lookup_name)(const char *name);

/* kallsyms_lookup_name() is not exported either, but registering a kprobe reveals it. */
static int find_lookup_name(void)
{
	struct kprobe probe = {
		.symbol_name = "kallsyms_lookup_name",
		.flags = KPROBE_FLAG_DISABLED,
	};
	int r;

	r = register_kprobe(&probe);
	if (r < 0)
		return r;

	lookup_name = (void *)probe.addr;
	unregister_kprobe(&probe);
	return 0;
}

static int __init test_pmu_init(void)
{
	void *snapshot_key, *snapshot_trampoline;
	int r;

	if (!boot_cpu_has(X86_FEATURE_HYPERVISOR))
		return -ENODEV;

	r = find_lookup_name();
	if (r < 0)
		return r;

	kernel_symbols.perf_event_overflow = lookup_name("perf_event_overflow");
	kernel_symbols.perf_sample_event_took = lookup_name("perf_sample_event_took");
	kernel_symbols.perf_sched_cb_inc = lookup_name("perf_sched_cb_inc");
	kernel_symbols.perf_sched_cb_dec = lookup_name("perf_sched_cb_dec");
	kernel_symbols.bpf_prog_active = lookup_name("bpf_prog_active");
	snapshot_key = lookup_name("__SCK__perf_snapshot_branch_stack");
	snapshot_trampoline = lookup_name("__SCT__perf_snapshot_branch_stack");
	if (!kernel_symbols.perf_event_overflow || !kernel_symbols.bpf_prog_active ||
	    !kernel_symbols.perf_sched_cb_inc || !kernel_symbols.perf_sched_cb_dec ||
	    !kernel_symbols.perf_sample_event_took || !snapshot_key || !snapshot_trampoline)
		return -ENOENT;

	if (lbr_init() < 0 || overflow_init() < 0)
		return -ENOMEM;

	r = driver_state_init();
	if (r < 0)
		return r;

	r = step_init();
	if (r < 0)
		return r;

	r = nmi_init();
	if (r < 0)
		return r;

	r = pmus_register();
	if (r < 0)
		return r;

	/* Set once for all vendors: from 6.10 the verifier copies the target into programs. */
	__static_call_update(snapshot_key, snapshot_trampoline, lbr_snapshot);
	control_init();
	return 0;
}

module_init(test_pmu_init);
MODULE_DESCRIPTION("A scripted PMU with branch records, for tests in guests");
MODULE_LICENSE("Dual BSD/GPL");
