/* SPDX-License-Identifier: BSD-2-Clause */
/* One CPU's side band: the perf ring in which the kernel reports forks, execs and mappings. */
#pragma once

#include "lib/collect/notice.h"
#include "lib/profile/window.h"

struct ring {
	int fd; /* -1 while closed; readable when a quarter full */
	struct perf_event_mmap_page *header;
	size_t data_size;
	uint64_t last_time;
};

int ring_open(struct ring *ring, int cpu, int cpu_count);
void ring_close(struct ring *ring);

/* Makes an event's own records, such as those of throttling, fit for these rings. */
void ring_prepare_attributes(struct perf_event_attr *attributes);

/*
 * Takes the records from before `until`, which the caller read from the clock before it read any
 * ring. A record that causes one of those on another CPU is then sure to be taken too.
 */
void ring_read(struct ring *ring, uint64_t until, struct notices *notices,
	       uint64_t losses[LOSS_COUNT]);

/* The system call; gives a descriptor or a negative errno. */
int perf_open(struct perf_event_attr *attributes, int pid, int cpu, int group);
