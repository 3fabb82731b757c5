/* SPDX-License-Identifier: BSD-2-Clause */
/* The source positions that resolve_profile adds to locations. Without it there are none. */
#pragma once

#include "lib/profile/profile.h"

static inline const struct position *location_position(const struct location *location)
{
	return location->binary
		       ? binary_position_at(location->binary, location_named_offset(location))
		       : NULL;
}

/* The number of functions that were inlined at a location, within the symbol's function. */
static inline size_t location_inlined(const struct location *location)
{
	const struct position *position = location_position(location);

	return position ? position->count - 1 : 0;
}

/* Adds the functions that were inlined at a location to the key of a stack. */
static inline void digest_inlined(struct digest *digest, const struct location *location)
{
	for (size_t i = 0; i < location_inlined(location); i++)
		digest_text(digest, location_position(location)->frames[i].function);
}
