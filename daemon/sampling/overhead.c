/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/sampling/overhead.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker.h"

/* A review of the budget spans several drains, since BPF's time is read only at a drain. */
#define DRAINS_A_REVIEW 2

/* Drains for readers may take 1/REFRESH_SHARE of a CPU. Unused time carries over for a while. */
#define REFRESH_SHARE 10
#define REFRESH_SAVINGS MINUTE

uint64_t refresh_cpu_time, exempt_cpu_time;

uint64_t thread_cpu_time(void)
{
	return clock_now(CLOCK_THREAD_CPUTIME_ID);
}

void overhead_exempt_turn(struct overhead *overhead)
{
	overhead->turn_account = overhead->turn_account ?: &exempt_cpu_time;
}

void overhead_exempt_since(struct overhead *overhead, uint64_t began)
{
	if (!overhead->turn_account)
		exempt_cpu_time += thread_cpu_time() - began;
}

/* Whole turns are timed, because the loop's own work is much of the cost of a small request. */
static int on_turn_end(sd_event_source *source, void *context)
{
	struct overhead *overhead = context;
	uint64_t now = thread_cpu_time();

	(void)source;
	if (overhead->turn_account)
		*overhead->turn_account += now - overhead->turn_began;
	overhead->turn_began = now;
	overhead->turn_account = overhead->refreshing ? &refresh_cpu_time : NULL;
	return 0;
}

/* Returns the CPU time that counts against the budget. max() hides the skew between clocks. */
static uint64_t total_spent(const struct overhead *overhead)
{
	uint64_t all =
		cpu_time_with_workers() + overhead->effort.bpf_time + overhead->effort.switch_time;

	return max(all - min(all, refresh_cpu_time + exempt_cpu_time), overhead->spent);
}

static uint64_t review_interval(const struct overhead *overhead)
{
	return DRAINS_A_REVIEW * config_drain_interval(overhead->config);
}

static uint64_t slowdown_of(const struct overhead *overhead)
{
	return sampling_config_weight(&collector_window(overhead->collector)->sampling_config);
}

bool overhead_grant_refresh(struct overhead *overhead)
{
	uint64_t now = monotonic_now();

	overhead->refresh_paid_at = max(overhead->refresh_paid_at, now) +
				    REFRESH_SHARE * (refresh_cpu_time - overhead->refresh_billed);
	overhead->refresh_billed = refresh_cpu_time;
	if (overhead->refresh_paid_at > now + REFRESH_SAVINGS)
		return false;

	overhead->turn_account = &refresh_cpu_time;
	return true;
}

static void begin_period(struct overhead *overhead)
{
	overhead->reviewed_at = monotonic_now();
	overhead->spent = total_spent(overhead);
	overhead->fixed = overhead->effort.fixed_switch_time;
	timer_set(overhead->timer, review_interval(overhead));
}

static void set_slowdown(struct overhead *overhead, uint64_t wanted)
{
	uint64_t before = slowdown_of(overhead), after;
	bool exhausted;

	collector_slow(overhead->collector, wanted);
	after = slowdown_of(overhead);
	exhausted = wanted > before && after == before;

	if (after > before)
		log_warning("profiling took %.3g%% of the machine, over its budget of %g%%; "
			    "sampling at 1/%" PRIu64 " of the rate, and scaling the counts",
			    100 * overhead->share, 100 * overhead->config->overhead_budget, after);
	else if (after < before && after > 1)
		log_info("sampling at 1/%" PRIu64 " of the rate", after);
	else if (after < before)
		log_info("sampling at the full rate again");
	else if (exhausted && !overhead->exhausted)
		log_warning("profiling is over its budget, and the rate can go no lower");
	overhead->exhausted = exhausted;
	limit_reached_times(LIMIT_OVERHEAD_BUDGET, wanted > before);
}

static int on_review(sd_event_source *source, uint64_t time, void *context)
{
	struct overhead *overhead = context, last = *overhead;
	double budget = overhead->config->overhead_budget, capacity;
	uint64_t spent;

	(void)source, (void)time;
	begin_period(overhead);
	spent = overhead->spent - last.spent;
	capacity = (double)(overhead->reviewed_at - last.reviewed_at) *
		   (double)sysconf(_SC_NPROCESSORS_ONLN);
	overhead->share = (double)spent / capacity;
	overhead->measured = true;

	/* Leave out the cost of context switches that sampling less would not lower. */
	spent -= min(spent, overhead->fixed - last.fixed);

	/* Keep the rate during a pause, whose low cost says nothing about the rate. */
	if (budget > 0 && !collector_status(overhead->collector).suspended)
		set_slowdown(overhead,
			     budget_review(&overhead->budget, spent, (uint64_t)(budget * capacity),
					   slowdown_of(overhead)));
	return 0;
}

void overhead_restart(struct overhead *overhead, struct collector *collector)
{
	overhead->collector = collector;
	if (overhead->config->overhead_budget <= 0)
		set_slowdown(overhead, 1);
	overhead->budget = (struct budget){ 0 };
	begin_period(overhead);
}

/* The timer is always enabled, so sd-event calls its prepare handler before each wait. */
int overhead_open(struct overhead *overhead, sd_event *loop, const struct config *config)
{
	int r = timer_add(loop, &overhead->timer, on_review, overhead);

	overhead->config = config;
	return r < 0 ? r : sd_event_source_set_prepare(overhead->timer, on_turn_end);
}

void overhead_close(struct overhead *overhead)
{
	sd_event_source_disable_unref(overhead->timer);
}
