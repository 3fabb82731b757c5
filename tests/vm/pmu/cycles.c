// SPDX-License-Identifier: BSD-2-Clause
/*
 * Counters of cycles, which stand still while their CPU is idle. They keep the event's count,
 * period_left and sample_period as a real driver does, so the kernel's own adjustment of the period
 * runs. Everything here needs interrupts off.
 */
#include <linux/sched.h>

#include "test_pmu.h"

static void reload(struct hw_perf_event *hw)
{
	s64 period = hw->sample_period, left = local64_read(&hw->period_left);

	if (left > 0)
		return;

	local64_set(&hw->period_left, left > -period ? left + period : period);
	hw->last_period = period;
}

void cycles_update(struct counter *counter)
{
	struct perf_event *event = counter->event;
	u64 now = ktime_get_mono_fast_ns();
	u64 cycles = (now - counter->counted_until) * counter->megahertz / NSEC_PER_USEC;

	counter->counted_until = now;
	if (!counter->counting)
		return;

	local64_add(cycles, &event->count);
	if (is_sampling_event(event) && local64_sub_return(cycles, &event->hw.period_left) <= 0) {
		counter->overflowed_period = event->hw.last_period;
		reload(&event->hw);
	}
}

static s64 time_to_overflow(const struct counter *counter)
{
	u64 left = counter->overflowed_period ? 0 : local64_read(&counter->event->hw.period_left);
	s64 earliest = counter->overflowed_at + MIN_INTERVAL_NS - counter->counted_until;

	left = min_t(u64, left, S64_MAX / NSEC_PER_USEC);
	return max_t(s64, DIV_ROUND_UP(left * NSEC_PER_USEC, counter->megahertz), earliest);
}

void cycles_stop(struct counter *counter)
{
	cycles_update(counter);
	counter->counting = false;
	hrtimer_try_to_cancel(&counter->timer);
}

void cycles_start(struct counter *counter)
{
	cycles_update(counter);
	counter->counting = !is_idle_task(current);
	if (!counter->counting || !is_sampling_event(counter->event))
		return;

	reload(&counter->event->hw);
	counter_arm(counter, time_to_overflow(counter));
}

void cycles_follow_switch(struct counter *counter)
{
	if (is_idle_task(current))
		cycles_stop(counter);
	else if (!counter->counting)
		cycles_start(counter);
}

/* Returns the period that has run out, or 0 if none has. */
u64 cycles_take_overflow(struct counter *counter)
{
	u64 period;

	cycles_update(counter);
	period = counter->overflowed_period;
	counter->overflowed_period = 0;
	if (period)
		counter->overflowed_at = counter->counted_until;
	return period;
}
