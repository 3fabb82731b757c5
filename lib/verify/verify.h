/* SPDX-License-Identifier: BSD-2-Clause */
/* Profiles the known program with one source, as `brprof record --pid` would, and judges that. */
#pragma once

#include "lib/source/sampling.h"
#include "lib/verify/checks.h"
#include "lib/verify/cost.h"

struct verification {
	enum verdict verdict;
	struct check checks[CHECK_COUNT];
	struct sampling_config config;
	uint64_t samples, entries;

	/* These are in nanoseconds. For snapshots, a sample is a hit of the probe. */
	struct estimate sample_cost;
	struct estimate switch_cost;
	uint64_t assumed_switch_cost; /* what the daemon's overhead budget assumes; 0 if none */
};

/* Gives `record`'s default settings for this source, and for snapshots a probe in the program. */
void verify_sampling(enum source source, struct sampling *sampling);

/* Runs the program on this CPU. It fails only if it comes to no verdict at all. */
int verify_source(const struct sampling *sampling, int cpu, struct verification *result);
