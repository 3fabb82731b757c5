/* SPDX-License-Identifier: BSD-2-Clause */
/* The offsets in each binary that a profile needs names for. */
#pragma once

#include "lib/profile/profile.h"

/* A list of offsets in ascending order, without duplicates. */
struct offsets {
	uint64_t *items;
	size_t count;
};

/* Gives an array with one list for each of the profile's binaries, followed by an end marker. */
struct offsets *profile_offsets(const struct profile *profile);
void offsets_free(struct offsets *all);
DEFINE_CLEANUP(struct offsets *, offsets_free);

/* Converts the offsets that lie in the binary's code to its own addresses. Free the items. */
struct offsets offsets_to_addresses(const struct offsets *offsets, const struct binary *binary);
