/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/process/side_band.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/parse.h"

#define READY_BATCH 64

/*
 * Asking whether a ring is alive interrupts its CPU, so an excluded CPU is asked only this often.
 */
#define EXCLUDED_CPU_REST (10 * MINUTE)

struct side_band {
	int epoll_fd;
	uint32_t registers;
	uint64_t checked_at;
	int cpu_count;
	struct ring *rings;
};

static int open_ring(struct side_band *side_band, int cpu)
{
	struct ring *ring = &side_band->rings[cpu];
	int r = ring_open(ring, cpu, side_band->cpu_count);

	if (r < 0)
		return r;

	ring->registers = side_band->registers;
	if (epoll_ctl(side_band->epoll_fd, EPOLL_CTL_ADD, ring->fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0) {
		r = fail_errno("cannot wait for the ring of CPU %d", cpu);
		ring_close(ring);
	}
	return r;
}

/* Returns how many rings it opened. A CPU that is going offline just now is no failure. */
static int open_missing(struct side_band *side_band)
{
	AUTO_FREE char *list = read_text("/sys/devices/system/cpu/online");
	AUTO_FREE bool *online = allocate(side_band->cpu_count, sizeof(*online));
	int opened = 0;

	parse_cpu_list(list, online, side_band->cpu_count);
	for (int cpu = 0; cpu < side_band->cpu_count; cpu++) {
		int r = online[cpu] && !side_band->rings[cpu].header ? open_ring(side_band, cpu)
								     : -ENODEV;

		if (r < 0 && r != -ENODEV)
			return r;
		opened += r == 0;
	}
	return opened;
}

DEFINE_CLEANUP(struct side_band *, side_band_free);

int side_band_open(uint32_t registers, struct side_band **result)
{
	CLEANUP(side_band_free) struct side_band *side_band = NEW(struct side_band);
	int r;

	side_band->registers = registers;
	side_band->checked_at = monotonic_now();
	side_band->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (side_band->epoll_fd < 0)
		return fail_errno("cannot wait for perf events");

	r = libbpf_num_possible_cpus();
	if (r < 0)
		return fail(r, "cannot count the CPUs: %s", strerror(-r));
	side_band->rings = allocate(r, sizeof(*side_band->rings));
	while (side_band->cpu_count < r)
		side_band->rings[side_band->cpu_count++].fd = -1;

	r = open_missing(side_band);
	if (r < 0)
		return r;
	if (r == 0)
		return fail(-ENODEV, "no CPU is online, according to /sys");

	*result = TAKE(side_band);
	return 0;
}

void side_band_free(struct side_band *side_band)
{
	if (!side_band)
		return;

	for (int cpu = 0; cpu < side_band->cpu_count; cpu++)
		ring_close(&side_band->rings[cpu]);
	close_descriptor(&side_band->epoll_fd);
	free(side_band->rings);
	free(side_band);
}

int side_band_fd(const struct side_band *side_band)
{
	return side_band->epoll_fd;
}

void side_band_read(struct side_band *side_band, struct ring_batch *batch)
{
	struct epoll_event ready[READY_BATCH];
	uint64_t now;

	/* Poll to reset the descriptor: a perf ring stays readable until it has been polled. */
	epoll_wait(side_band->epoll_fd, ready, LENGTH(ready), 0);

	now = monotonic_now();
	for (int cpu = 0; cpu < side_band->cpu_count; cpu++)
		if (side_band->rings[cpu].header)
			ring_read(&side_band->rings[cpu], now, batch);
}

void side_band_reopen(struct side_band *side_band, struct ring_batch *batch,
		      const struct exclusions *exclusions)
{
	uint64_t now = monotonic_now();
	bool ask_all = now / EXCLUDED_CPU_REST != side_band->checked_at / EXCLUDED_CPU_REST;
	int r;

	for (int cpu = 0; cpu < side_band->cpu_count; cpu++) {
		struct ring *ring = &side_band->rings[cpu];

		if (ring->header && (ask_all || !exclusions->cpus[cpu % EXCLUSION_MAX_CPUS]) &&
		    !ring_is_alive(ring)) {
			ring_read(ring, UINT64_MAX, batch);
			ring_close(ring);
		}
	}

	/* Whatever ran on a new CPU until now went unreported. */
	r = open_missing(side_band);
	if (r < 0)
		log_warning("a CPU is not sampled: %s", error_text(r));
	if (r != 0)
		side_band_events_add_lost(&batch->events, side_band->checked_at, monotonic_now());
	side_band->checked_at = now;
}

int side_band_cpu_count(const struct side_band *side_band)
{
	return side_band->cpu_count;
}

const struct ring *side_band_ring(const struct side_band *side_band, int cpu)
{
	return side_band->rings[cpu].header ? &side_band->rings[cpu] : NULL;
}
