// SPDX-License-Identifier: BSD-2-Clause
/*
 * Samples its own loop on POWER. Prints the addresses of two functions, which the loop calls
 * three times and once a round, and then the target of every recorded call.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_PAGES 64
#define ROUNDS 2000000

struct record {
	struct perf_event_header header;
	__u64 count;
	struct perf_branch_entry entries[];
};

/* They use no globals, so each has one entry point. */
static __attribute__((noinline)) void often(void)
{
	__asm__ volatile("nop");
}

static __attribute__((noinline)) void seldom(void)
{
	__asm__ volatile("nop");
}

/* The ring is never consumed, so it never wraps. */
static void print_targets(const struct perf_event_mmap_page *ring)
{
	const char *data = (const char *)ring + ring->data_offset;
	const struct record *record;

	for (__u64 at = 0; at < ring->data_head; at += record->header.size) {
		record = (const struct record *)(data + at);
		if (record->header.type != PERF_RECORD_SAMPLE)
			continue;
		for (__u64 i = 0; i < record->count; i++)
			printf("%llx\n", (unsigned long long)record->entries[i].to);
	}
}

int main(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_INSTRUCTIONS,
		.sample_period = 100003,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY_CALL,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	void *ring;

	if (fd < 0)
		err(1, "cannot open the event");
	ring = mmap(NULL, (RING_PAGES + 1) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		    0);
	if (ring == MAP_FAILED)
		err(1, "cannot map the ring");

	for (int round = 0; round < ROUNDS; round++) {
		often();
		often();
		often();
		seldom();
	}
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);

	printf("%lx\n%lx\n", (unsigned long)often, (unsigned long)seldom);
	print_targets(ring);
	return 0;
}
