/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding profiles. Counts are raw integers, so the order of adding does not matter. */
#pragma once

#include "lib/profile/filter.h"

/*
 * Adds what the filter takes of `profile`, or all of it if the filter is NULL. `into` must have
 * either the same slowdown or none. If it has none, the counts are scaled to the full rate.
 */
void profile_merge(struct profile *into, const struct profile *profile,
		   const struct filter *filter);

/*
 * Gives the binaries that `into` has the names that `profile` brings late. A merge without a filter
 * also passes on the late names of other binaries, as their samples may be stored already.
 */
void profile_take_late_names(struct profile *into, const struct profile *profile);

/* Adds a profile's counters, stacks and whole traces, and none of its other records. */
void profile_merge_stacks(struct profile *into, const struct profile *profile);

/* Adds `profile` to the one in `into` that has the same sampling configuration. */
void profiles_merge(struct profiles *into, const struct profile *profile,
		    const struct filter *filter);
