/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The side band is the kernel's stream of forks, execs and mappings. It has one ring for each CPU.
 */
#pragma once

#include "lib/process/ring.h"
#include "live.h"

struct side_band;

/* Starts the side band. `registers` has the enum pmu_register bits of the samples in its rings. */
int side_band_open(uint32_t registers, struct side_band **result);
void side_band_free(struct side_band *side_band);

/* The descriptor is readable when a ring should be read. */
int side_band_fd(const struct side_band *side_band);

/* Takes what has been written up to now. */
void side_band_read(struct side_band *side_band, struct ring_batch *batch);

/*
 * Opens the rings of CPUs that came online, or went and returned: the kernel does not revive them.
 */
void side_band_reopen(struct side_band *side_band, struct ring_batch *batch,
		      const struct exclusions *exclusions);

/* The number of possible CPUs, and each one's ring, which is NULL while the CPU is offline. */
int side_band_cpu_count(const struct side_band *side_band);
const struct ring *side_band_ring(const struct side_band *side_band, int cpu);
