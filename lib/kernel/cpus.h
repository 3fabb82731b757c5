/* SPDX-License-Identifier: BSD-2-Clause */
/* What the kernel tells of the CPUs: how fast they are, and how they have spent their time. */
#pragma once

#include "lib/base/base.h"

/* The cycles a second that a CPU is rated for. It may really run faster or slower. */
uint64_t cpu_rated_clock(int cpu);

/* Whether the kernel stops the timer tick on some CPU while that is busy, as with nohz_full. */
bool cpus_go_tickless(void);

/* Nanoseconds since the boot. The first three may be sampled by the tick, and so are rough. */
struct cpu_times {
	uint64_t user, kernel, guest;
	uint64_t halted; /* includes stolen time: the CPU's counters stood still */
};

/* Fills in the CPUs that are online, of the first `count`. */
void cpu_times_read(struct cpu_times *times, size_t count);

/* The context switches of all CPUs since the boot. */
uint64_t cpu_switches(void);
