/* SPDX-License-Identifier: BSD-2-Clause */
/* One CPU's side band: the perf ring in which the kernel reports forks, execs and mappings. */
#pragma once

#include "lib/process/side_band_event.h"
#include "lib/profile/window.h"

struct ring {
	int fd; /* -1 while closed; readable when a quarter full */
	struct perf_event_mmap_page *header;
	size_t data_size;
	uint64_t opened_at;
	uint64_t last_time;
	uint32_t registers; /* the enum pmu_register bits of its samples */
};

/* An event writes samples to its ring only for the registers that BPF cannot read. */
#define RING_SAMPLE_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_REGS_INTR)

struct ring_sample {
	uint64_t address;
	uint64_t time;
	int32_t pid;
	uint32_t mask;
	bool waited; /* the sample was kept over from an earlier drain */
	uint64_t registers[REGISTER_COUNT];
};

/* What has been read from rings and not yet used. Starts zeroed. */
struct ring_batch {
	struct side_band_events events;
	struct ring_sample *samples;
	size_t sample_count;
	uint64_t losses[LOSS_COUNT];
};

/* What read() returns for a ring's event or a sampler's. */
struct event_reading {
	uint64_t count;
	uint64_t time_enabled;
	uint64_t time_running;
};

int ring_open(struct ring *ring, int cpu, int cpu_count);
void ring_close(struct ring *ring);

/* Whether the ring still works. A CPU that goes offline ends its events, with no error. */
bool ring_is_alive(const struct ring *ring);

/* Makes an event's own records, such as those of throttling, fit for these rings. */
void ring_prepare_attributes(struct perf_event_attr *attributes);

/*
 * Takes the records from before `until`, which the caller read from the clock before it read any
 * ring. A record that causes one of those on another CPU is then sure to be taken too.
 */
void ring_read(struct ring *ring, uint64_t until, struct ring_batch *batch);

/* Calls perf_event_open. Returns a descriptor or a negative errno. */
int perf_open(struct perf_event_attr *attributes, int pid, int cpu, int group);
