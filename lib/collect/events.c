/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/events.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"
#include "lib/collect/privileges.h"

#define READY_BATCH 64
#define CLOCK_ATTEMPTS 12

struct reading {
	uint64_t count;
	uint64_t time_enabled;
	uint64_t time_running;
};

struct cpu_events {
	int sampler; /* -1 while the CPU is not sampled */
	struct ring ring;
	struct reading last;
};

struct events {
	const struct plan *plan;
	int program_fd;
	int epoll_fd;
	bool enabled;
	uint64_t counted;
	uint64_t tended_at;
	int cpu_count;
	struct cpu_events *cpus;
};

static void close_cpu(struct cpu_events *cpu)
{
	close_descriptor(&cpu->sampler);
	ring_close(&cpu->ring);
	cpu->last = (struct reading){ 0 };
}

static int open_cpu(struct events *events, int number)
{
	struct cpu_events *cpu = &events->cpus[number];
	struct epoll_event interest = { .events = EPOLLIN };
	AUTO_CLOSE int sampler = -1;
	int r;

	r = ring_open(&cpu->ring, number, events->cpu_count);
	if (r < 0)
		return r;

	sampler = plan_open_event(events->plan, number);
	if (sampler < 0)
		return explain_perf_failure(sampler, events->plan->recipe.event);

	if (ioctl(sampler, PERF_EVENT_IOC_SET_BPF, events->program_fd) < 0 ||
	    ioctl(sampler, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring.fd) < 0 ||
	    epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, cpu->ring.fd, &interest) < 0 ||
	    (events->enabled && ioctl(sampler, PERF_EVENT_IOC_ENABLE, 0) < 0))
		return fail_errno("cannot attach to the perf event of CPU %d", number);

	cpu->sampler = take_fd(&sampler);
	return 0;
}

/* Gives how many it opened. A CPU that is going offline just now is no failure. */
static int open_missing(struct events *events)
{
	AUTO_FREE char *list = read_text("/sys/devices/system/cpu/online");
	AUTO_FREE bool *online = allocate(events->cpu_count, sizeof(*online));
	int opened = 0;

	parse_cpu_list(list, online, events->cpu_count);
	for (int number = 0; number < events->cpu_count; number++) {
		int r;

		if (!online[number] || events->cpus[number].sampler >= 0)
			continue;
		r = open_cpu(events, number);
		if (r < 0)
			close_cpu(&events->cpus[number]);
		if (r < 0 && r != -ENODEV)
			return r;
		opened += r == 0;
	}
	return opened;
}

DEFINE_CLEANUP(struct events *, events_free);

int events_open(const struct plan *plan, int program_fd, struct events **result)
{
	CLEANUP(events_free) struct events *events = NEW(struct events);
	int r;

	events->plan = plan;
	events->program_fd = program_fd;
	events->tended_at = monotonic_now();
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll_fd < 0)
		return fail_errno("cannot wait for perf events");

	r = libbpf_num_possible_cpus();
	if (r < 0)
		return r;
	events->cpus = allocate(r, sizeof(*events->cpus));
	while (events->cpu_count < r)
		events->cpus[events->cpu_count++] = (struct cpu_events){ -1, .ring.fd = -1 };

	r = open_missing(events);
	if (r <= 0)
		return r ?: fail(-ENODEV, "no CPU is online, according to /sys");

	*result = TAKE(events);
	return 0;
}

void events_free(struct events *events)
{
	if (!events)
		return;

	for (int i = 0; i < events->cpu_count; i++)
		close_cpu(&events->cpus[i]);
	close_descriptor(&events->epoll_fd);
	free(events->cpus);
	free(events);
}

void events_enable(struct events *events, bool enable)
{
	events->enabled = enable;
	for (int i = 0; i < events->cpu_count; i++)
		if (events->cpus[i].sampler >= 0)
			ioctl(events->cpus[i].sampler,
			      enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int events_fd(const struct events *events)
{
	return events->epoll_fd;
}

void events_read(struct events *events, struct notices *notices, uint64_t losses[LOSS_COUNT])
{
	struct epoll_event ready[READY_BATCH];
	uint64_t now;

	/* Asking is what makes a ring stop being ready. */
	epoll_wait(events->epoll_fd, ready, LENGTH(ready), 0);

	now = monotonic_now();
	for (int i = 0; i < events->cpu_count; i++)
		if (events->cpus[i].sampler >= 0)
			ring_read(&events->cpus[i].ring, now, notices, losses);
}

static bool take_reading(struct events *events, struct cpu_events *cpu)
{
	struct reading reading;

	if (read(cpu->sampler, &reading, sizeof(reading)) != sizeof(reading))
		return false;
	events->counted += reading.count - cpu->last.count;
	cpu->last = reading;
	return true;
}

/* Going offline stops an event's clock for good, with no error. A coarse clock needs a moment. */
static bool still_runs(struct events *events, struct cpu_events *cpu)
{
	uint64_t time;

	if (!take_reading(events, cpu))
		return false;

	time = cpu->last.time_enabled;
	for (int attempt = 0; events->enabled && attempt < CLOCK_ATTEMPTS; attempt++) {
		if (take_reading(events, cpu) && cpu->last.time_enabled != time)
			return true;
		usleep(MILLISECOND / MICROSECOND);
	}
	return !events->enabled;
}

uint64_t events_tend(struct events *events, struct notices *notices, uint64_t losses[LOSS_COUNT])
{
	uint64_t now = monotonic_now();
	int r;

	for (int i = 0; i < events->cpu_count; i++) {
		struct cpu_events *cpu = &events->cpus[i];

		if (cpu->sampler < 0 || still_runs(events, cpu))
			continue;
		ring_read(&cpu->ring, UINT64_MAX, notices, losses);
		close_cpu(cpu);
	}

	r = open_missing(events);
	if (r < 0)
		log_warning("a CPU is not sampled: %s", error_text(r));
	if (r != 0)
		notices_add_lost(notices, events->tended_at, monotonic_now());
	events->tended_at = now;
	return events->counted;
}

unsigned int events_cpu_count(const struct events *events)
{
	unsigned int count = 0;

	for (int i = 0; i < events->cpu_count; i++)
		count += events->cpus[i].sampler >= 0;
	return count;
}
