/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a source that works on this machine, and the perf event that drives it. */
#pragma once

#include <linux/perf_event.h>

#include "lib/collect/aggregator.h"
#include "lib/collect/pmu.h"
#include "lib/collect/sampling.h"
#include "lib/profile/window.h"

struct plan {
	const char *program; /* in BPF */
	struct perf_event_attr attributes;
	struct pmus pmus; /* for an event of the CPU's own PMU */
	uint32_t sample_flags;
	struct recipe recipe;
	char reason[REASON_SIZE];
};

/* Plans this one source, or says why it cannot work here. */
int source_probe(enum source source, const struct sampling *sampling, struct plan *plan);

/* As asked; for `auto` the best that works, with a reason for each that was passed over. */
int source_choose(const struct sampling *sampling, struct plan *plan);

struct aggregator_settings plan_aggregator(const struct plan *plan, const struct sampling *sampling,
					   enum scope scope);

/* Opens the plan's event on one CPU, disabled. */
int plan_open_event(const struct plan *plan, int cpu);
