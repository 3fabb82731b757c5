/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/overhead.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/daemon.h"
#include "lib/base/files.h"
#include "lib/base/limit.h"
#include "lib/base/log.h"
#include "lib/worker/loop.h"
#include "lib/worker/worker.h"

/* BPF's time is known only as of the last drain. */
#define DRAINS_A_REVIEW 2

struct usage_figures daemon_usage(void)
{
	AUTO_FREE char *sizes = read_text("/proc/self/statm");
	const char *resident = sizes ? strchr(sizes, ' ') : NULL;

	return (struct usage_figures){
		.cpu_seconds = (double)cpu_time_with_workers() / SECOND,
		.resident_bytes =
			resident ? strtoull(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0,
	};
}

/* Its parts come from different clocks, so it can fall by a little. */
static uint64_t spent_in_all(const struct daemon *daemon)
{
	uint64_t all = cpu_time_with_workers() + daemon->effort.bpf_time;
	uint64_t exempt = daemon->allowances.exempt_time + uploads_status(daemon->uploads).cpu_time;

	return max(all - min(all, exempt), daemon->overhead.spent);
}

static uint64_t review_interval(const struct daemon *daemon)
{
	return DRAINS_A_REVIEW * config_drain_interval(&daemon->config);
}

bool overhead_has_room(const struct daemon *daemon)
{
	const struct overhead *overhead = &daemon->overhead;
	double allowed = daemon->config.overhead_budget * (double)review_interval(daemon) *
			 daemon->allowances.cpus;

	return allowed <= 0 ||
	       (!daemon->window.sampling_config.slowdown && !overhead->budget.overspent &&
		(double)(spent_in_all(daemon) - overhead->spent) < allowed / 2);
}

static void begin_period(struct daemon *daemon)
{
	struct overhead *overhead = &daemon->overhead;

	overhead->reviewed_at = monotonic_now();
	overhead->spent = spent_in_all(daemon);
	timer_set(overhead->timer, review_interval(daemon));
}

static void announce(const struct daemon *daemon, uint64_t before)
{
	uint64_t slowdown = sampling_config_weight(&daemon->window.sampling_config);

	if (slowdown > before)
		log_warning("profiling took %.3g%% of the machine, over its budget of %g%%; "
			    "sampling at 1/%" PRIu64 " of the rate, and scaling the counts",
			    100 * daemon->overhead.share, 100 * daemon->config.overhead_budget,
			    slowdown);
	else if (slowdown < before && slowdown > 1)
		log_info("sampling at 1/%" PRIu64 " of the rate", slowdown);
	else if (slowdown < before)
		log_info("sampling at the full rate again");
}

static void apply(struct daemon *daemon, uint64_t wanted)
{
	uint64_t before = sampling_config_weight(&daemon->window.sampling_config);
	bool exhausted;

	collector_slow(daemon->collector, wanted);
	daemon->window.sampling_config = collector_window(daemon->collector)->sampling_config;
	announce(daemon, before);

	exhausted = wanted > before &&
		    sampling_config_weight(&daemon->window.sampling_config) == before;
	if (exhausted && !daemon->overhead.exhausted)
		log_warning("profiling is over its budget, and the rate can go no lower");
	daemon->overhead.exhausted = exhausted;
	limit_reached_times(LIMIT_OVERHEAD_BUDGET, wanted > before);
}

static int on_review(sd_event_source *source, uint64_t time, void *context)
{
	struct daemon *daemon = context;
	struct overhead *overhead = &daemon->overhead, last = *overhead;
	double budget = daemon->config.overhead_budget, capacity;
	uint64_t spent;

	(void)source, (void)time;
	begin_period(daemon);
	spent = overhead->spent - last.spent;
	capacity = (double)(overhead->reviewed_at - last.reviewed_at) *
		   (double)sysconf(_SC_NPROCESSORS_ONLN);
	overhead->share = (double)spent / capacity;
	overhead->measured = true;

	/* A pause costs little, which says nothing about the rate. */
	if (budget > 0 && !collector_status(daemon->collector).suspended)
		apply(daemon,
		      budget_review(&overhead->budget, spent, (uint64_t)(budget * capacity),
				    sampling_config_weight(&daemon->window.sampling_config)));
	return 0;
}

int overhead_restart(struct daemon *daemon)
{
	struct overhead *overhead = &daemon->overhead;
	int r = overhead->timer ? 0 : timer_add(daemon->loop, &overhead->timer, on_review, daemon);

	if (r < 0)
		return r;
	if (daemon->config.overhead_budget <= 0)
		apply(daemon, 1);
	overhead->budget = (struct budget){ 0 };
	begin_period(daemon);
	return 0;
}
