// SPDX-License-Identifier: BSD-2-Clause
/*
 * Overflows are handled in an NMI. A counter's timer sends one to its own CPU and waits for it, and
 * the sample has the registers that the timer interrupted.
 */
#include <asm/apic.h>
#include <asm/irq_regs.h>
#include <asm/nmi.h>
#include <linux/sched/clock.h>

#include "test_pmu.h"

struct overflow {
	struct perf_event *event;
	u64 period;
	struct pt_regs *interrupted;
	bool stop;
};

static DEFINE_PER_CPU(struct overflow *, pending_overflow);

static int handle_nmi(unsigned int type, struct pt_regs *timer_registers)
{
	struct overflow *overflow = this_cpu_read(pending_overflow);
	u64 start = sched_clock();

	if (!overflow)
		return NMI_DONE;

	overflow->stop = overflow_deliver(overflow->event, overflow->period, overflow->interrupted);
	kernel_symbols.perf_sample_event_took(sched_clock() - start);
	this_cpu_write(pending_overflow, NULL);
	return NMI_HANDLED;
}

int nmi_init(void)
{
	return register_nmi_handler(NMI_LOCAL, handle_nmi, 0, "test_pmu");
}

/* Call from a timer interrupt. Returns whether the kernel wants the event stopped. */
bool nmi_raise(struct perf_event *event, u64 period)
{
	struct overflow overflow = { event, period, get_irq_regs() };

	if (!overflow.interrupted || !overflow_is_wanted(overflow.interrupted))
		return false;
	if (READ_ONCE(knobs.no_nmi))
		return overflow_deliver(event, period, overflow.interrupted);

	this_cpu_write(pending_overflow, &overflow);
	apic->send_IPI_mask(cpumask_of(smp_processor_id()), NMI_VECTOR);
	while (this_cpu_read(pending_overflow))
		barrier();
	return READ_ONCE(overflow.stop);
}

/* An address within the handler, for a record that runs on into it. */
u64 nmi_handler_address(unsigned int offset)
{
	return (u64)handle_nmi + offset;
}
