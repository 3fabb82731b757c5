// SPDX-License-Identifier: BSD-2-Clause
/* Turns the script's next sample into an overflow of an event. */
#include <asm/irq_regs.h>
#include <linux/percpu.h>
#include <linux/sched.h>

#include "test_pmu.h"

#define CONTEXT_MARKERS 2

static struct perf_callchain_entry __percpu *call_chains;

int overflow_init(void)
{
	size_t size = sizeof(*call_chains) + (MAX_FRAMES + CONTEXT_MARKERS) * sizeof(u64);

	call_chains = __alloc_percpu(size, sizeof(u64));
	return call_chains ? 0 : -ENOMEM;
}

static bool is_scripted_task(const struct script *script, struct pt_regs *interrupted)
{
	if (script->comm[0] == '\0')
		return true;
	return user_mode(interrupted) && strncmp(current->comm, script->comm, TASK_COMM_LEN) == 0;
}

/* With no stack or frame pointer, whatever unwinds from here stops at the address. */
static struct pt_regs scripted_registers(const struct scripted_sample *sample)
{
	return (struct pt_regs){
		.ip = sample->ip,
		.cs = sample->in_kernel ? __KERNEL_CS : __USER_CS,
		.ss = sample->in_kernel ? __KERNEL_DS : __USER_DS,
		.flags = X86_EFLAGS_FIXED | X86_EFLAGS_IF,
	};
}

/* Returns how many frames were added. */
static unsigned int add_context(struct perf_callchain_entry *chain, u64 marker, const u64 *frames,
				unsigned int count)
{
	if (count == 0)
		return 0;

	chain->ip[chain->nr++] = marker;
	memcpy(&chain->ip[chain->nr], frames, count * sizeof(*frames));
	chain->nr += count;
	return count;
}

static void save_call_chain(struct perf_sample_data *data, const struct perf_event *event,
			    const struct scripted_sample *sample)
{
	struct perf_callchain_entry *chain = this_cpu_ptr(call_chains);
	u16 room = event->attr.sample_max_stack;

	chain->nr = 0;
	if (!event->attr.exclude_callchain_kernel)
		room -= add_context(chain, PERF_CONTEXT_KERNEL, sample->frames,
				    min(room, sample->kernel_depth));
	/* With no stack behind them, these stand in for any unwinder, and so are never excluded. */
	add_context(chain, PERF_CONTEXT_USER, sample->frames + sample->kernel_depth,
		    min(room, sample->user_depth));

	data->callchain = chain;
	data->sample_flags |= PERF_SAMPLE_CALLCHAIN;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
	data->dyn_size += struct_size(chain, ip, chain->nr);
#endif
}

#if KERNEL_HAS_BRANCH_COUNTERS
static void save_branches(struct perf_sample_data *data, struct perf_event *event, struct lbr *lbr)
{
	unsigned int logged =
		min(count_logged_events(event->group_leader), current_vendor->branch_counters);

	for (u64 i = 0; i < lbr->stack.nr; i++)
		lbr->counters[i] &= BIT(logged * BRANCH_COUNTER_WIDTH) - 1;
	perf_sample_save_brstack(data, event, &lbr->stack, logged ? lbr->counters : NULL);
}
#else
static void save_branches(struct perf_sample_data *data, struct perf_event *event, struct lbr *lbr)
{
	data->br_stack = &lbr->stack;
	data->sample_flags |= PERF_SAMPLE_BRANCH_STACK;
}
#endif

static bool deliver_sample(struct perf_event *event, u64 period, struct pt_regs *interrupted,
			   const struct scripted_sample *sample, struct tally *tally)
{
	const struct counter *counter = event->pmu_private;
	struct pt_regs regs = sample->ip ? scripted_registers(sample) : *interrupted;
	struct perf_sample_data data;
	bool reaches_program;
	bool throttled;

	if (user_mode(&regs) ? event->attr.exclude_user : event->attr.exclude_kernel)
		return false;

	perf_sample_data_init(&data, 0, period);
	if (sample->ip && (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN))
		save_call_chain(&data, event, sample);
	if (records_branches(event))
		save_branches(&data, event, lbr_read_at_overflow(&sample->history));

	/* The kernel's own test, whose answer cannot change while interrupts are off. */
	reaches_program = READ_ONCE(event->prog) && !this_cpu_read(*kernel_symbols.bpf_prog_active);

	if (!counter->megahertz) {
		local64_add(period, &event->count);
		event->hw.last_period = period;
	}
	throttled = kernel_symbols.perf_event_overflow(event, &data, &regs);

	atomic64_inc(&tally->delivered);
	if (reaches_program)
		atomic64_inc(&tally->reached_program);
	return throttled;
}

/* Returns the playback if it has a sample left for the interrupted task, or else NULL. */
static struct playback *playback_for(struct pt_regs *interrupted)
{
	struct playback *playback = rcu_dereference_sched(current_playback);

	if (!playback || READ_ONCE(playback->stopped) || playback->script->sample_count == 0 ||
	    atomic64_read(&playback->position) >= playback->script->limit)
		return NULL;
	return is_scripted_task(playback->script, interrupted) ? playback : NULL;
}

bool overflow_is_wanted(struct pt_regs *interrupted)
{
	return playback_for(interrupted);
}

/*
 * Call in the timer's interrupt, or in its NMI, with the registers that the sample is to have.
 * Returns whether the kernel wants the event stopped.
 */
bool overflow_deliver(struct perf_event *event, u64 period, struct pt_regs *interrupted)
{
	struct playback *playback = playback_for(get_irq_regs());
	u64 position;

	if (!playback)
		return false;

	position = atomic64_fetch_inc(&playback->position);
	if (position >= playback->script->limit)
		return false;

	position %= playback->script->sample_count;
	return deliver_sample(event, period, interrupted, &playback->script->samples[position],
			      &playback->tallies[position]);
}
