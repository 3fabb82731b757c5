/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPU's own performance monitoring units, as sysfs describes them. Hybrid CPUs have several. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/base.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"
#define MAX_PMUS 4

struct pmu {
	char name[32];
	char model[32]; /* the driver's name for the core, such as "skylake"; may be empty */
	uint32_t type;
	uint32_t depth; /* the depth of its branch record; 0 if sysfs does not say */
	uint32_t branch_counters;
};

struct pmus {
	struct pmu items[MAX_PMUS];
	size_t count;
	char directory[64];
};

void pmus_scan(struct pmus *pmus, const char *directory);

/* Returns the depth of the deepest branch record of any PMU, or 0 if none reports one. */
uint32_t pmus_depth(const struct pmus *pmus);

/* Returns how many branch counters every one of the PMUs has. */
uint32_t pmus_branch_counters(const struct pmus *pmus);

/* Returns the PMU that serves this CPU, or NULL. A hybrid CPU lists only those that are online. */
const struct pmu *pmus_of_cpu(const struct pmus *pmus, int cpu);

/* Points an event at one of several PMUs. Where there is only one, the kernel finds it. */
void pmus_direct(const struct pmus *pmus, const struct pmu *pmu,
		 struct perf_event_attr *attributes);
