/* SPDX-License-Identifier: BSD-2-Clause */
/* What resolve_profile found out about a place. Without it, no place has a position. */
#pragma once

#include "lib/profile/profile.h"

static inline const struct position *location_position(const struct location *location)
{
	return location->binary
		       ? binary_position_at(location->binary, location_named_offset(location))
		       : NULL;
}

/* How many of its position's frames are of functions that were inlined into the symbol's. */
static inline size_t location_inlined(const struct location *location)
{
	const struct position *position = location_position(location);

	return position ? position->count - 1 : 0;
}

/* Adds those functions to the key of a stack. */
static inline void digest_inlined(struct digest *digest, const struct location *location)
{
	for (size_t i = 0; i < location_inlined(location); i++)
		digest_text(digest, location_position(location)->frames[i].function);
}
