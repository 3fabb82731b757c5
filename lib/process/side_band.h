/* SPDX-License-Identifier: BSD-2-Clause */
/* The rings of all CPUs. */
#pragma once

#include "lib/process/ring.h"
#include "live.h"

struct side_band;

/* It starts at once. `registers` is the enum pmu_register bits of the samples that it will carry.
 */
int side_band_open(uint32_t registers, struct side_band **result);
void side_band_free(struct side_band *side_band);

/* Readable when a ring should be read. */
int side_band_fd(const struct side_band *side_band);

/* Takes what has been written up to now. */
void side_band_read(struct side_band *side_band, struct ring_batch *batch);

/* Opens the rings of CPUs that came online, or went and returned: the kernel does not. */
void side_band_tend(struct side_band *side_band, struct ring_batch *batch,
		    const struct exclusions *exclusions);

/* The possible CPUs, and for each its ring; NULL while it is offline. */
int side_band_cpu_count(const struct side_band *side_band);
const struct ring *side_band_ring(const struct side_band *side_band, int cpu);
