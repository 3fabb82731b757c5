/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding profiles. Counts are raw integers, so the order of adding does not matter. */
#pragma once

#include "lib/profile/filter.h"

/*
 * Adds what the filter takes of `profile`, or with no filter all of it. `into` must have the same
 * slowdown, or none: then the counts are scaled to the full rate.
 */
void profile_merge(struct profile *into, const struct profile *profile,
		   const struct filter *filter);

/* Adds the books and the stacks, and none of the steps and registers. */
void profile_merge_stacks(struct profile *into, const struct profile *profile);

/* Adds it to the profile with the same recipe. */
void profiles_merge(struct profiles *into, const struct profile *profile,
		    const struct filter *filter);
