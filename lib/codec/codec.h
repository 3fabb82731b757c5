/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Encodes one process's counts in one window. They are stored as a blob because SQL rows would cost
 * several times the space and time, and nothing ever reads less than a whole process.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/process.h"

/* `mapping_ids` gives the store's id for each of the process's mappings. */
void counts_encode(const struct process *process, const uint64_t *mapping_ids, struct buffer *out);

/* A stored mapping with this binary stands in for one that was lost to damage. */
#define LOST_BINARY UINT64_MAX
#define LOST_MAPPING (NO_ROW - 1)

/* Gives the process's number for a stored mapping, LOST_MAPPING, or NO_ROW if there is none. */
typedef uint32_t mapping_finder(uint64_t id, void *context);

#define ALL_RECORD_KINDS UINT32_MAX

/*
 * Gives an empty process the counters and mappings, and the kinds of record that have a bit in
 * `kinds`. Its rows get no index, so they can only be read by their numbers, as transfer_counts
 * does. Gives false if the counts are damaged.
 */
bool counts_decode(struct cursor packed, unsigned int kinds, struct process *process,
		   mapping_finder *find, void *context);
