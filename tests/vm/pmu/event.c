// SPDX-License-Identifier: BSD-2-Clause
/*
 * The life of an event. A steady event occurs once a nanosecond, even on an idle CPU. If it
 * samples, its count is exactly the sum of the periods of its samples. cycles.c has the other kind.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "test_pmu.h"

static LIST_HEAD(counters);
static DEFINE_MUTEX(counters_lock);
static DEFINE_PER_CPU(struct list_head, cpu_counters);

/* A steady event ignores the kernel's estimate in frequency mode, and so stays predictable. */
static u64 period_of(const struct perf_event *event)
{
	const struct counter *counter = event->pmu_private;

	if (counter->megahertz)
		return event->hw.sample_period;
	if (event->attr.freq)
		return NSEC_PER_SEC / event->attr.sample_freq;
	return event->attr.sample_period;
}

static s64 interval_of(const struct perf_event *event)
{
	return max_t(u64, period_of(event), MIN_INTERVAL_NS);
}

void counter_arm(struct counter *counter, s64 delay)
{
	hrtimer_start(&counter->timer, delay, HRTIMER_MODE_REL_PINNED_HARD);
}

static bool is_running(const struct perf_event *event)
{
	return !(event->hw.state & PERF_HES_STOPPED);
}

static void event_read(struct perf_event *event)
{
	struct counter *counter = event->pmu_private;
	u64 now = ktime_get_mono_fast_ns();

	if (counter->megahertz) {
		cycles_update(counter);
		return;
	}

	if (is_running(event) && !is_sampling_event(event))
		local64_add(now - counter->counted_until, &event->count);
	counter->counted_until = now;
}

static void event_start(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;

	if (is_running(event))
		return;

	event_read(event);
	event->hw.state = 0;
	if (counter->megahertz)
		cycles_start(counter);
	else if (is_sampling_event(event))
		counter_arm(counter,
			    clamp_t(s64, counter->time_to_overflow, 0, interval_of(event)));
}

static void event_stop(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;

	if (!is_running(event))
		return;

	event_read(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (counter->megahertz) {
		cycles_stop(counter);
		return;
	}

	counter->time_to_overflow = hrtimer_is_queued(&counter->timer)
					    ? hrtimer_get_remaining(&counter->timer)
					    : S64_MAX;
	/* An overflow can stop its own event, so this must not wait for the handler. */
	hrtimer_try_to_cancel(&counter->timer);
}

static enum hrtimer_restart timer_expired(struct hrtimer *timer)
{
	struct counter *counter = container_of(timer, struct counter, timer);
	struct perf_event *event = counter->event;
	u64 period = counter->megahertz ? cycles_take_overflow(counter) : period_of(event);

	if (period && nmi_raise(event, period))
		event_stop(event, 0);
	if (!is_running(event))
		return HRTIMER_NORESTART;

	if (counter->megahertz)
		cycles_start(counter);
	else
		counter_arm(counter, interval_of(event));
	return HRTIMER_NORESTART;
}

static int event_add(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;
	int r;

	r = counter->uses_lbr ? lbr_acquire(event) : 0;
	if (r < 0)
		return r;

	list_add(&counter->cpu_link, this_cpu_ptr(&cpu_counters));
	if (event->attach_state & PERF_ATTACH_SCHED_CB)
		kernel_symbols.perf_sched_cb_inc(event->pmu);
	if (flags & PERF_EF_START)
		event_start(event, PERF_EF_RELOAD);
	return 0;
}

static void event_del(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;

	event_stop(event, PERF_EF_UPDATE);
	if (event->attach_state & PERF_ATTACH_SCHED_CB)
		kernel_symbols.perf_sched_cb_dec(event->pmu);
	list_del(&counter->cpu_link);
	if (counter->uses_lbr)
		lbr_release();
}

#if KERNEL_HAS_PMU_CONTEXTS
static void switch_task(struct perf_event_pmu_context *context, struct task_struct *task, bool in)
#else
static void switch_task(struct perf_event_context *context, bool in)
#endif
{
	struct counter *counter;

	if (!in)
		return;

	list_for_each_entry(counter, this_cpu_ptr(&cpu_counters), cpu_link)
		if (counter->megahertz && is_running(counter->event))
			cycles_follow_switch(counter);
	lbr_switch_in();
}

static void event_destroy(struct perf_event *event)
{
	struct counter *counter = event->pmu_private;

	hrtimer_cancel(&counter->timer);
	mutex_lock(&counters_lock);
	list_del(&counter->link);
	mutex_unlock(&counters_lock);
	kfree(counter);
}

static int event_init(struct perf_event *event)
{
	struct counter *counter;
	int r;

	r = vendor_check_event(event);
	if (r < 0)
		return r;

	counter = kzalloc(sizeof(*counter), GFP_KERNEL);
	if (!counter)
		return -ENOMEM;

	counter->event = event;
	counter->megahertz = event->cpu % 2 == 1 ? knobs.odd_megahertz : knobs.megahertz;
	counter->uses_lbr = records_branches(event) &&
			    (is_sampling_event(event) || !READ_ONCE(knobs.lbr_needs_sampling));
	if (counter->uses_lbr || counter->megahertz)
		event->attach_state |= PERF_ATTACH_SCHED_CB;
	counter->time_to_overflow = S64_MAX;
	hrtimer_init(&counter->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	counter->timer.function = timer_expired;
	event->pmu_private = counter;
	event->destroy = event_destroy;
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;

	mutex_lock(&counters_lock);
	list_add_tail(&counter->link, &counters);
	mutex_unlock(&counters_lock);
	return 0;
}

bool pmu_has_cpu(const struct pmu *pmu, int cpu)
{
	return pmu == (vendor_has(IS_HYBRID) && cpu % 2 ? &atom_pmu : &test_pmu);
}

#if KERNEL_HAS_PMU_CONTEXTS
static bool skips_cpu(struct pmu *pmu, int cpu)
{
	return !pmu_has_cpu(pmu, cpu);
}
#else
static int fits_this_cpu(struct perf_event *event)
{
	return pmu_has_cpu(event->pmu, smp_processor_id());
}
#endif

struct pmu atom_pmu, test_pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_hw_context,
	.attr_groups = sysfs_groups,
	.event_init = event_init,
	.add = event_add,
	.del = event_del,
	.start = event_start,
	.stop = event_stop,
	.read = event_read,
	.sched_task = switch_task,
#if KERNEL_HAS_PMU_CONTEXTS
	.capabilities = PERF_PMU_CAP_EXTENDED_HW_TYPE,
	.filter = skips_cpu,
#else
	.capabilities = PERF_PMU_CAP_EXTENDED_HW_TYPE | PERF_PMU_CAP_HETEROGENEOUS_CPUS,
	.filter_match = fits_this_cpu,
#endif
};

/* For a hybrid vendor, guests/pmu.py shows the two as cpu_core and cpu_atom. */
int pmus_register(void)
{
	int cpu, r;

	for_each_possible_cpu(cpu)
		INIT_LIST_HEAD(per_cpu_ptr(&cpu_counters, cpu));

	atom_pmu = test_pmu;
	r = perf_pmu_register(&test_pmu, "cpu", PERF_TYPE_RAW);
	if (r < 0)
		return r;
	return perf_pmu_register(&atom_pmu, "test_atom", -1);
}

#define SHOW(name, value) seq_printf(file, " " name "=%lld", (long long)(value))
#define SHOW_ATTRIBUTE(field) SHOW(#field, event->attr.field)

static void show_event(struct seq_file *file, struct perf_event *event)
{
	SHOW_ATTRIBUTE(type);
	SHOW_ATTRIBUTE(config);
	SHOW_ATTRIBUTE(sample_type);
	SHOW_ATTRIBUTE(branch_sample_type);
	SHOW_ATTRIBUTE(sample_max_stack);
	SHOW_ATTRIBUTE(exclude_user);
	SHOW_ATTRIBUTE(exclude_kernel);
	SHOW_ATTRIBUTE(exclude_guest);
	SHOW_ATTRIBUTE(exclude_callchain_user);
	SHOW_ATTRIBUTE(precise_ip);
	SHOW_ATTRIBUTE(wakeup_events);
	SHOW_ATTRIBUTE(inherit);
	SHOW_ATTRIBUTE(pinned);
	SHOW("frequency", event->attr.freq ? event->attr.sample_freq : 0);
	SHOW("period", period_of(event));
	SHOW("pmu_type", event->pmu->type);
	SHOW("cpu", event->cpu);
	SHOW("pid", event->hw.target ? event->hw.target->pid : -1);
	SHOW("leader", event->group_leader == event);
	SHOW("enabled", event->state >= PERF_EVENT_STATE_INACTIVE);
	SHOW("has_program", event->prog != NULL);
	SHOW("count", local64_read(&event->count));
	seq_putc(file, '\n');
}

/* One line for each event that was opened, and none for the copies that children inherit. */
int events_show(struct seq_file *file, void *unused)
{
	struct counter *counter;

	mutex_lock(&counters_lock);
	list_for_each_entry(counter, &counters, link)
		if (!counter->event->parent)
			show_event(file, counter->event);
	mutex_unlock(&counters_lock);
	return 0;
}
