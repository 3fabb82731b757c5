/* SPDX-License-Identifier: BSD-2-Clause */
/* The offsets in each binary that a profile needs names for. */
#pragma once

#include "lib/profile/profile.h"

/* Ascending, with none twice. */
struct offsets {
	uint64_t *items;
	size_t count;
};

/* One for each of the profile's binaries, and then one more, to end the list. */
struct offsets *profile_offsets(const struct profile *profile);
void offsets_free(struct offsets *all);
DEFINE_CLEANUP(struct offsets *, offsets_free);

/* The file's own addresses for those that lie in its code, likewise. Free the items. */
struct offsets offsets_to_addresses(const struct offsets *offsets, const struct binary *binary);
