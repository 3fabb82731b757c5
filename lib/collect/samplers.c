/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/samplers.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/collect/event_rate.h"
#include "lib/kernel/privileges.h"
#include "lib/process/procfs.h"

/* A varied period differs from the plan's by at most one part in this many. */
#define VARIATION 8

/* An event that has waited this long for the PMU shares it with another tool. */
#define MULTIPLEXING_WARNING_TIME (100 * MILLISECOND)

/* /proc/stat counts in steps of 10 ms, so a CPU's rate is measured over at least this busy time. */
#define SHORTEST_MEASUREMENT (200 * MILLISECOND)

/* Where a measurement of a CPU's rate begins. */
struct mark {
	uint64_t time; /* 0 until the first measurement */
	struct cpu_times times;
	struct event_reading reading;
};

struct sampler {
	struct event_group group;
	uint64_t ring_opened_at; /* when its CPU's ring was opened: going offline ends both */
	struct event_reading last;
	uint64_t period;
	uint64_t origin; /* the count at which that period began */
	struct mark mark;
};

struct samplers {
	const struct plan *plan;
	const struct side_band *side_band;
	const struct exclusions *exclusions;
	int program_fd;
	int32_t root_pid;
	bool enabled;
	bool warned_of_multiplexing;
	struct sampler *items; /* by CPU, unless they are per task */
	size_t count;
	struct event_rate *rates; /* by CPU, and kept when events close; NULL if none is measured */
	struct samplers_reading total;
};

struct samplers *samplers_new(const struct plan *plan, int program_fd, int32_t root_pid,
			      const struct side_band *side_band,
			      const struct exclusions *exclusions)
{
	struct samplers *samplers = NEW(struct samplers);

	samplers->plan = plan;
	samplers->side_band = side_band;
	samplers->exclusions = exclusions;
	samplers->program_fd = program_fd;
	samplers->root_pid = root_pid;
	if (!plan->assumed_rate || plan->per_task)
		return samplers;

	samplers->rates = allocate(side_band_cpu_count(side_band), sizeof(*samplers->rates));
	for (int cpu = 0; cpu < side_band_cpu_count(side_band); cpu++)
		samplers->rates[cpu] = event_rate_start(plan, cpu_rated_clock(cpu));
	return samplers;
}

void samplers_free(struct samplers *samplers)
{
	if (!samplers)
		return;

	samplers_close(samplers);
	free(samplers->rates);
	free(samplers);
}

static int open_sampler(struct samplers *samplers, struct sampler *sampler, const struct pmu *pmu,
			int pid, int cpu)
{
	const struct ring *ring = cpu < 0 ? NULL : side_band_ring(samplers->side_band, cpu);
	const struct plan *plan = samplers->plan;
	struct plan own = *plan;
	int r, fd;

	if (samplers->rates)
		own.event.attributes.sample_period =
			plan_period(plan, samplers->rates[cpu].assumed);
	*sampler = (struct sampler){ .ring_opened_at = ring ? ring->opened_at : 0,
				     .period = own.event.attributes.sample_period };
	r = plan_open(&own, pmu, pid, cpu, &sampler->group);
	if (r == -ENODEV || r == -ESRCH)
		return 0; /* the CPU or the thread has just gone */
	if (r < 0)
		return explain_perf_failure(r, plan->sampling_config.event);

	fd = sampler->group.fds[0];
	if ((!plan->probed && ioctl(fd, PERF_EVENT_IOC_SET_BPF, samplers->program_fd) < 0) ||
	    (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0) ||
	    (samplers->enabled && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)) {
		r = fail_errno("cannot attach to the perf event %s", plan->sampling_config.event);
		event_group_close(&sampler->group);
	}
	return r;
}

static int open_on_cpus(struct samplers *samplers)
{
	while (samplers->count < (size_t)side_band_cpu_count(samplers->side_band))
		(void)APPEND(samplers->items, samplers->count);

	for (int cpu = 0; (size_t)cpu < samplers->count; cpu++) {
		const struct ring *ring = side_band_ring(samplers->side_band, cpu);
		struct sampler *sampler = &samplers->items[cpu];
		int r;

		if (!ring || ring->opened_at != sampler->ring_opened_at)
			event_group_close(&sampler->group);
		if (!ring || sampler->group.count ||
		    samplers->exclusions->cpus[cpu % EXCLUSION_MAX_CPUS])
			continue;
		r = open_sampler(samplers, sampler, pmus_of_cpu(&samplers->plan->pmus, cpu), -1,
				 cpu);
		if (r < 0)
			return r;
	}
	return 0;
}

/* Later threads and children inherit the events. All are listed first, so that none gets two. */
static int open_on_threads(struct samplers *samplers)
{
	AUTO_PID_LIST struct pid_list processes = { 0 }, threads = { 0 };
	const struct pmus *pmus = &samplers->plan->pmus;

	if (samplers->count)
		return 0;

	procfs_list_tree(samplers->root_pid, &processes);
	for (size_t i = 0; i < processes.count; i++)
		procfs_list_threads(processes.pids[i], &threads);

	for (size_t i = 0; i < threads.count * pmus->count; i++) {
		int r = open_sampler(samplers, APPEND(samplers->items, samplers->count),
				     &pmus->items[i % pmus->count], threads.pids[i / pmus->count],
				     -1);

		if (r < 0)
			return r;
	}
	return 0;
}

int samplers_open(struct samplers *samplers)
{
	return samplers->plan->per_task ? open_on_threads(samplers) : open_on_cpus(samplers);
}

void samplers_enable(struct samplers *samplers, bool enabled)
{
	samplers->enabled = enabled;
	for (size_t i = 0; i < samplers->count; i++)
		if (samplers->items[i].group.count)
			ioctl(samplers->items[i].group.fds[0],
			      enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void samplers_close(struct samplers *samplers)
{
	for (size_t i = 0; i < samplers->count; i++)
		event_group_close(&samplers->items[i].group);
	free_pointer(&samplers->items);
	samplers->count = 0;
	samplers->enabled = false;
}

void samplers_vary(struct samplers *samplers)
{
	uint64_t mean = samplers->plan->event.attributes.sample_period;
	uint32_t spread = min(mean / VARIATION, INT32_MAX);

	for (size_t i = 0; i < samplers->count; i++) {
		const struct event_group *group = &samplers->items[i].group;
		uint64_t period = mean - spread + arc4random_uniform(2 * spread + 1);

		if (group->count)
			ioctl(group->fds[0], PERF_EVENT_IOC_PERIOD, &period);
	}
}

/* An event on a CPU counts for every task there. An excluded CPU has no event. */
static bool every_task_is_in_scope(const struct samplers *samplers)
{
	return samplers->plan->bpf.scope == SCOPE_MACHINE && !samplers->exclusions->keys[0];
}

/*
 * The kernel does not say whose sample it dropped, so an event's count tells of the scope's losses
 * only if each period of it should have been a sample in scope. That is not so for a timer, which
 * runs on in idle time, in stolen time and in a context that is not recorded. Nor is it for a
 * frequency, where the kernel changes the period as it goes and discards the count so far.
 */
static bool counts_imply_samples(const struct samplers *samplers)
{
	const struct plan *plan = samplers->plan;

	return every_task_is_in_scope(samplers) && plan_uses_pmu(plan) && !plan->probed &&
	       !plan->event.attributes.freq;
}

static uint64_t time_waiting(const struct event_reading *reading)
{
	return reading->time_enabled - reading->time_running;
}

/*
 * Nothing says who ran while a CPU's event waited for the PMU. So if only some tasks are in scope,
 * the time is not counted, and there is only a warning.
 */
static void add_sidelined_time(struct samplers *samplers, const struct event_reading *last,
			       const struct event_reading *now)
{
	const struct plan *plan = samplers->plan;

	/* On a hybrid CPU, a thread's event also waits while the other kind of core runs it. */
	if (plan->per_task && plan->pmus.count > 1)
		return;

	if (plan->per_task || every_task_is_in_scope(samplers)) {
		samplers->total.sidelined +=
			(time_waiting(now) - time_waiting(last)) * plan_duty(plan);
	} else if (time_waiting(now) >= MULTIPLEXING_WARNING_TIME &&
		   !samplers->warned_of_multiplexing) {
		log_warning(
			"other events have had the PMU for %.1f%% of the time, in which nothing "
			"is sampled; look for another profiler",
			100.0 * time_waiting(now) / now->time_enabled);
		samplers->warned_of_multiplexing = true;
	}
}

static void read_sampler(struct samplers *samplers, struct sampler *sampler)
{
	struct event_reading now;

	if (read(sampler->group.fds[0], &now, sizeof(now)) != sizeof(now))
		return;

	if (counts_imply_samples(samplers))
		samplers->total.samples +=
			(now.count - sampler->origin) / sampler->period -
			(sampler->last.count - sampler->origin) / sampler->period;
	add_sidelined_time(samplers, &sampler->last, &now);
	sampler->last = now;
}

struct samplers_reading samplers_read(struct samplers *samplers)
{
	samplers->total.open = 0;
	for (size_t i = 0; i < samplers->count; i++) {
		if (!samplers->items[i].group.count)
			continue;
		samplers->total.open++;
		read_sampler(samplers, &samplers->items[i]);
	}
	return samplers->total;
}

/* The kernel begins the new period from nothing. The event is stopped to learn at which count. */
static void set_period(struct samplers *samplers, struct sampler *sampler, uint64_t period)
{
	int fd = sampler->group.fds[0];

	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	read_sampler(samplers, sampler);
	if (ioctl(fd, PERF_EVENT_IOC_PERIOD, &period) >= 0) {
		sampler->origin = sampler->last.count;
		sampler->period = period;
	}
	if (samplers->enabled)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* Reading an event interrupts its CPU, so an idle one is left alone. */
static void tune(struct samplers *samplers, size_t cpu, const struct cpu_times *times, uint64_t now)
{
	const struct plan *plan = samplers->plan;
	struct sampler *sampler = &samplers->items[cpu];
	struct event_rate *rate = &samplers->rates[cpu];
	struct mark last = sampler->mark;
	uint64_t busy = event_rate_busy_time(plan, &last.times, times, now - last.time), running;

	if (last.time && busy < SHORTEST_MEASUREMENT)
		return;

	read_sampler(samplers, sampler);
	sampler->mark = (struct mark){ now, *times, sampler->last };
	if (!last.time)
		return;

	/* Between bursts, and while other events have the PMU, the event misses its share. */
	running = sampler->last.time_running - last.reading.time_running;
	if (event_rate_observe(rate, plan, sampler->last.count - last.reading.count,
			       (unsigned __int128)busy * running / (now - last.time)))
		set_period(samplers, sampler, plan_period(plan, rate->assumed));
}

void samplers_tune(struct samplers *samplers)
{
	AUTO_FREE struct cpu_times *times = NULL;
	uint64_t now;

	if (!samplers->rates)
		return;

	times = allocate(samplers->count, sizeof(*times));
	cpu_times_read(times, samplers->count);
	now = monotonic_now();
	for (size_t cpu = 0; cpu < samplers->count; cpu++)
		if (samplers->items[cpu].group.count)
			tune(samplers, cpu, &times[cpu], now);
}
