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

#define STALE_REGISTER 0x5a5a5a50

struct overflow {
	struct perf_event *event;
	u64 period;
	struct pt_regs *interrupted;
	bool stop;
};

static DEFINE_PER_CPU(struct overflow *, pending_overflow);
static u64 system_call_entry;

/*
 * Delivers the overflow as if the thread had just run a syscall instruction. The kernel's entry
 * code first has the thread's stack pointer, and then pushes pt_regs a word at a time, from its
 * end. Each call takes the next of these stages, and fills what is yet to be pushed with an older
 * entry's values.
 */
static bool deliver_in_entry(const struct overflow *overflow)
{
	static atomic_t calls;
	const unsigned int words = sizeof(struct pt_regs) / sizeof(u64);
	unsigned int stage = atomic_fetch_inc(&calls) % (words + 2);
	unsigned int unsaved = min(stage, words);
	struct pt_regs *saved = overflow->interrupted, thread = *saved, cpu = thread;
	bool stop;

	cpu.cx = thread.ip;
	cpu.ip = system_call_entry;
	cpu.cs = __KERNEL_CS;
	if (stage <= words)
		cpu.sp = (u64)saved + unsaved * sizeof(u64);

	memset64((u64 *)saved, STALE_REGISTER, unsaved);
	saved->cs = thread.cs;
	stop = overflow_deliver(overflow->event, overflow->period, &cpu);
	*saved = thread;
	return stop;
}

static int handle_nmi(unsigned int type, struct pt_regs *timer_registers)
{
	struct overflow *overflow = this_cpu_read(pending_overflow);
	u64 start = sched_clock();

	if (!overflow)
		return NMI_DONE;

	if (READ_ONCE(knobs.in_entry) && user_mode(overflow->interrupted))
		overflow->stop = deliver_in_entry(overflow);
	else
		overflow->stop =
			overflow_deliver(overflow->event, overflow->period, overflow->interrupted);
	kernel_symbols.perf_sample_event_took(sched_clock() - start);
	this_cpu_write(pending_overflow, NULL);
	return NMI_HANDLED;
}

int nmi_init(void)
{
	system_call_entry = (u64)lookup_name("entry_SYSCALL_64");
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
