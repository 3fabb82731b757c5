/* SPDX-License-Identifier: BSD-2-Clause */
/* The events that run a source's program: one on each CPU, or one on each thread of a tree. */
#pragma once

#include "lib/process/side_band.h"
#include "lib/source/plan.h"

struct samplers;

/* Opens no event yet. The plan, the side band and the exclusions must outlive the samplers. */
struct samplers *samplers_new(const struct plan *plan, int program_fd, int32_t root_pid,
			      const struct side_band *side_band,
			      const struct exclusions *exclusions);
void samplers_free(struct samplers *samplers);

/* Opens the events that are missing, as after a CPU's return. They run once they are enabled. */
int samplers_open(struct samplers *samplers);
void samplers_enable(struct samplers *samplers, bool enabled);

/* Closes the events. Only that frees the PMU for others; disabling them does not. */
void samplers_close(struct samplers *samplers);

/* Gives each event a new random period near the plan's. */
void samplers_vary(struct samplers *samplers);

/* Fits each CPU's period to what it has counted since the last call, if the plan wants that. */
void samplers_tune(struct samplers *samplers);

/* Totals since samplers_new. Both leave out what cannot be attributed to the scope. */
struct samplers_reading {
	uint64_t samples;   /* how many the events' counts imply */
	uint64_t sidelined; /* nanoseconds in which other events had the PMU, over all of them */
	unsigned int open;
};

struct samplers_reading samplers_read(struct samplers *samplers);
