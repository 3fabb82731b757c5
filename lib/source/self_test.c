/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/source/self_test.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/bytes.h"

#define SELF_TEST_TIME (100 * MILLISECOND)
#define SELF_TEST_PERIOD 200003
#define ENOUGH_SAMPLES 8
#define RING_PAGES 8

struct findings {
	unsigned int samples;
	bool entries;
};

static void take_some_branches(void)
{
	for (volatile int round = 0; round < 10000; round++)
		continue;
}

/* The ring is never consumed, so it does not wrap. */
static struct findings examine(const struct perf_event_mmap_page *ring)
{
	struct cursor records = cursor_over((const char *)ring + ring->data_offset,
					    __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE));
	struct findings findings = { 0 };

	while (records.left) {
		uint32_t type = take_u32(&records);
		uint32_t size = take_u32(&records) >> 16;
		struct cursor body = take_cursor(&records, size - sizeof(struct perf_event_header));

		if (type != PERF_RECORD_SAMPLE)
			continue;
		findings.samples++;
		take_u64(&body);
		for (uint64_t left = take_u64(&body); left && !body.overrun; left--) {
			findings.entries |= take_u64(&body) != 0;
			take_array(&body, 2, sizeof(uint64_t));
		}
	}
	return findings;
}

static uint64_t own_cpu_time(void)
{
	struct timespec time = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

/* The limit is in CPU time, so that a busy machine does not end the test before it has run. */
static struct findings run_until_known(const struct perf_event_mmap_page *ring)
{
	uint64_t deadline = own_cpu_time() + SELF_TEST_TIME;
	struct findings findings;
	bool in_time;

	do {
		take_some_branches();
		in_time = own_cpu_time() < deadline;
		findings = examine(ring);
	} while (in_time && !findings.entries && findings.samples < ENOUGH_SAMPLES);
	return findings;
}

bool self_test_gets_no_entries(const struct plan *plan)
{
	size_t size = (1 + RING_PAGES) * sysconf(_SC_PAGESIZE);
	AUTO_EVENT_GROUP struct event_group group = { 0 };
	struct perf_event_mmap_page *ring;
	struct findings findings;
	struct plan test = *plan;

	/* The test asks for any branch in user space, as a narrower filter may rightly see none. */
	test.counter_count = 0;
	test.event.attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	test.event.attributes.exclude_user = 0;
	test.event.attributes.exclude_kernel = 1;
	test.event.attributes.sample_type = PERF_SAMPLE_BRANCH_STACK;
	test.event.attributes.freq = 0;
	test.event.attributes.sample_period = SELF_TEST_PERIOD;
	if (plan_open(&test, pmus_of_cpu(&plan->pmus, sched_getcpu()), 0, -1, &group) < 0)
		return false;

	ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, group.fds[0], 0);
	if (ring == MAP_FAILED)
		return false;

	ioctl(group.fds[0], PERF_EVENT_IOC_ENABLE, 0);
	findings = run_until_known(ring);
	munmap(ring, size);
	return findings.samples && !findings.entries;
}
