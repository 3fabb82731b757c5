/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/samplers.h"

#include <glob.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/collect/privileges.h"
#include "lib/collect/procfs.h"

/* A varied period is within this part of the plan's, either way. */
#define VARIATION 8

struct sampler {
	struct event_group group;
	uint64_t ring_opened_at; /* a CPU that goes offline ends its ring and its sampler alike */
	uint64_t period;
	struct event_reading last;
	uint64_t uncounted; /* events that have not yet made up a period */
};

struct samplers {
	const struct plan *plan;
	const struct side_band *side_band;
	const struct exclusions *exclusions;
	int program_fd;
	int32_t root_pid;
	bool enabled;
	struct sampler *items; /* by CPU, unless they are per task */
	size_t count;
	struct samplers_reading total;
};

struct samplers *samplers_new(const struct plan *plan, int program_fd, int32_t root_pid,
			      const struct side_band *side_band,
			      const struct exclusions *exclusions)
{
	struct samplers *samplers = NEW(struct samplers);

	*samplers =
		(struct samplers){ plan, side_band, exclusions, program_fd, .root_pid = root_pid };
	return samplers;
}

void samplers_free(struct samplers *samplers)
{
	if (samplers)
		samplers_close(samplers);
	free(samplers);
}

static uint64_t time_waiting(const struct event_reading *reading)
{
	return reading->time_enabled - reading->time_running;
}

static void take_reading(struct samplers *samplers, struct sampler *sampler, uint64_t mean_period)
{
	uint64_t period = sampler->period ?: mean_period;
	struct event_reading now;

	if (!sampler->group.count || read(sampler->group.fds[0], &now, sizeof(now)) != sizeof(now))
		return;

	/* On a hybrid CPU, a thread's event also waits while the other kind of core runs it. */
	if (!samplers->plan->per_task || samplers->plan->pmus.count == 1)
		samplers->total.sidelined += time_waiting(&now) - time_waiting(&sampler->last);
	sampler->uncounted += now.count - sampler->last.count;
	sampler->last = now;
	if (period) {
		samplers->total.samples += sampler->uncounted / period;
		sampler->uncounted %= period;
	}
}

static int open_sampler(struct samplers *samplers, struct sampler *sampler, const struct pmu *pmu,
			int pid, int cpu)
{
	const struct ring *ring = cpu < 0 ? NULL : side_band_ring(samplers->side_band, cpu);
	const struct plan *plan = samplers->plan;
	int r, fd;

	*sampler = (struct sampler){
		.ring_opened_at = ring ? ring->opened_at : 0,
		.period = plan->event.attributes.freq ? 0 : plan->event.attributes.sample_period,
	};
	r = plan_open(plan, pmu, pid, cpu, &sampler->group);
	if (r == -ENODEV || r == -ESRCH)
		return 0; /* the CPU or the thread has just gone */
	if (r < 0)
		return explain_perf_failure(r, plan->recipe.event);

	fd = sampler->group.fds[0];
	if ((!plan->probed && ioctl(fd, PERF_EVENT_IOC_SET_BPF, samplers->program_fd) < 0) ||
	    (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0) ||
	    (samplers->enabled && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)) {
		r = fail_errno("cannot attach to the perf event %s", plan->recipe.event);
		event_group_close(&sampler->group);
	}
	return r;
}

static int open_on_cpus(struct samplers *samplers)
{
	int r = 0;

	while (samplers->count < (size_t)side_band_cpu_count(samplers->side_band))
		(void)APPEND(samplers->items, samplers->count);

	for (int cpu = 0; (size_t)cpu < samplers->count && r >= 0; cpu++) {
		const struct ring *ring = side_band_ring(samplers->side_band, cpu);
		struct sampler *sampler = &samplers->items[cpu];

		if (!ring || ring->opened_at != sampler->ring_opened_at)
			event_group_close(&sampler->group);
		if (ring && !sampler->group.count &&
		    !samplers->exclusions->cpus[cpu % EXCLUSION_MAX_CPUS])
			r = open_sampler(samplers, sampler, pmus_of_cpu(&samplers->plan->pmus, cpu),
					 -1, cpu);
	}
	return r;
}

static void list_threads(int32_t pid, struct pid_list *threads)
{
	AUTO_FREE char *pattern = format_text("/proc/%d/task/*", pid);
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		*APPEND(threads->pids, threads->count) =
			strtol(base_name(found.gl_pathv[i]), NULL, 10);
	globfree(&found);
}

/* Later threads and children inherit the events. All are listed first, so that none gets two. */
static int open_on_threads(struct samplers *samplers)
{
	AUTO_PID_LIST struct pid_list processes = { 0 }, threads = { 0 };
	const struct pmus *pmus = &samplers->plan->pmus;
	int r = 0;

	if (samplers->count)
		return 0;

	procfs_list_tree(samplers->root_pid, &processes);
	for (size_t i = 0; i < processes.count; i++)
		list_threads(processes.pids[i], &threads);

	for (size_t i = 0; i < threads.count * pmus->count && r >= 0; i++)
		r = open_sampler(samplers, APPEND(samplers->items, samplers->count),
				 &pmus->items[i % pmus->count], threads.pids[i / pmus->count], -1);
	return r;
}

int samplers_open(struct samplers *samplers)
{
	return samplers->plan->per_task ? open_on_threads(samplers) : open_on_cpus(samplers);
}

void samplers_enable(struct samplers *samplers)
{
	samplers->enabled = true;
	for (size_t i = 0; i < samplers->count; i++)
		if (samplers->items[i].group.count)
			ioctl(samplers->items[i].group.fds[0], PERF_EVENT_IOC_ENABLE, 0);
}

void samplers_close(struct samplers *samplers)
{
	for (size_t i = 0; i < samplers->count; i++)
		event_group_close(&samplers->items[i].group);
	free_pointer(&samplers->items);
	samplers->count = 0;
	samplers->enabled = false;
}

/* A new period starts from nothing, so what was counted toward the old one makes no sample. */
void samplers_vary(struct samplers *samplers)
{
	uint64_t mean = samplers->plan->event.attributes.sample_period;
	uint32_t spread = least(mean / VARIATION, INT32_MAX);

	for (size_t i = 0; i < samplers->count; i++) {
		struct sampler *sampler = &samplers->items[i];
		uint64_t period = mean - spread + arc4random_uniform(2 * spread + 1);

		take_reading(samplers, sampler, 0);
		if (!sampler->group.count ||
		    ioctl(sampler->group.fds[0], PERF_EVENT_IOC_PERIOD, &period) < 0)
			continue;
		sampler->period = period;
		sampler->uncounted = 0;
	}
}

struct samplers_reading samplers_read(struct samplers *samplers, uint64_t mean_period)
{
	samplers->total.open = 0;
	for (size_t i = 0; i < samplers->count; i++) {
		take_reading(samplers, &samplers->items[i], mean_period);
		samplers->total.open += samplers->items[i].group.count > 0;
	}
	return samplers->total;
}
