// SPDX-License-Identifier: BSD-2-Clause
/*
 * The life of an event. A sampling event's count is exactly the sum of the periods of its
 * samples; a counting event's is the time for which it has run.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "test_pmu.h"

/* Under emulation a faster timer would leave no time for anything else. */
#define MIN_INTERVAL_NS (500 * NSEC_PER_USEC)

struct counter {
	struct perf_event *event;
	struct list_head link;
	/* It is pinned to the CPU that starts and stops it, so the three never race. */
	struct hrtimer timer;
	/* Kept while the event is stopped, or a task that often sleeps would never be sampled. */
	s64 time_to_overflow;
	u64 counted_until;
};

static LIST_HEAD(counters);
static DEFINE_MUTEX(counters_lock);

/* In frequency mode the kernel's own estimate is ignored, which keeps the period predictable. */
static u64 period_of(const struct perf_event *event)
{
	if (event->attr.freq)
		return NSEC_PER_SEC / event->attr.sample_freq;
	return event->attr.sample_period;
}

static s64 interval_of(const struct perf_event *event)
{
	return max_t(u64, period_of(event), MIN_INTERVAL_NS);
}

static void arm_timer(struct counter *counter, s64 delay)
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
	if (is_sampling_event(event))
		arm_timer(counter, clamp_t(s64, counter->time_to_overflow, 0, interval_of(event)));
}

static void event_stop(struct perf_event *event, int flags)
{
	struct counter *counter = event->pmu_private;

	if (!is_running(event))
		return;

	event_read(event);
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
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

	if (overflow_deliver(event, period_of(event)))
		event_stop(event, 0);
	if (is_running(event))
		arm_timer(counter, interval_of(event));
	return HRTIMER_NORESTART;
}

static int event_add(struct perf_event *event, int flags)
{
	int r;

	r = lbr_acquire(event);
	if (r < 0)
		return r;

	if (flags & PERF_EF_START)
		event_start(event, PERF_EF_RELOAD);
	return 0;
}

static void event_del(struct perf_event *event, int flags)
{
	event_stop(event, PERF_EF_UPDATE);
	lbr_release(event);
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

struct pmu test_pmu = {
	.module = THIS_MODULE,
	.task_ctx_nr = perf_hw_context,
	.attr_groups = sysfs_groups,
	.event_init = event_init,
	.add = event_add,
	.del = event_del,
	.start = event_start,
	.stop = event_stop,
	.read = event_read,
};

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
