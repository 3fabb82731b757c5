/* SPDX-License-Identifier: BSD-2-Clause */
/* Seeded random profiles, and a checksum of their counts. BRPROF_SEED picks other ones. */
#pragma once

#include "lib/profile/profile.h"

uint32_t random_below(uint32_t limit);

/* Of so few processes, binaries and addresses that any two profiles share some. */
struct profile *random_profile(void);

/*
 * The sum of each count times a hash of what it counts. It does not depend on how the rows are
 * numbered, and that of a sum of profiles is the sum of theirs.
 */
uint64_t checksum(const struct profile *profile);
uint64_t checksum_of_all(const struct profiles *profiles);
