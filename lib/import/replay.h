/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts a recording's samples in BPF, and drains the counts into its events' profiles. */
#pragma once

#include "lib/aggregate/drain.h"
#include "lib/import/perf_file.h"
#include "lib/import/sample_record.h"
#include "lib/import/thread_names.h"
#include "lib/import/user_stacks.h"

/* How far a reading of the samples has got. */
struct replay_position {
	uint64_t serial;
	struct record_clock clock;
};

/* The tracker in `target`, and `threads`, must have had all of the recording's events. */
struct replay {
	struct perf_file *file;
	uint64_t sample_count;
	const struct replay_position
		*middle; /* at the only stream's `middle`; NULL if it has none */
	const struct thread_names *threads;
	struct aggregator *aggregator;
	const struct drain_target *target;
	struct user_stacks *user_stacks; /* NULL unless the samples have copies of stacks */
};

struct replay_totals {
	struct span times;  /* `first` is above `last` if there was no sample */
	uint64_t malformed; /* records that were left out */
	uint64_t oversized; /* samples with more entries than a struct sample holds */
};

/* Also sets the `depth` of each profile's sampling configuration. */
int replay_samples(const struct replay *replay, struct replay_totals *totals);
