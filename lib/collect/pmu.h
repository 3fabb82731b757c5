/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPU's own performance monitoring units, as sysfs describes them. Hybrid CPUs have several. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/base.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"
#define MAX_PMUS 4

struct pmu {
	char name[32];
	char cpus[256]; /* a kernel list; empty if it serves all */
	uint32_t type;
	uint32_t depth; /* of its branch record; 0 if it does not say */
};

struct pmus {
	struct pmu items[MAX_PMUS];
	size_t count;
};

void pmus_scan(struct pmus *pmus, const char *directory);

/* The deepest branch record of any; 0 if none says. */
uint32_t pmus_depth(const struct pmus *pmus);

/* Points a generic hardware event at the PMU that serves this CPU. */
void pmus_direct(const struct pmus *pmus, int cpu, struct perf_event_attr *attributes);
