/* SPDX-License-Identifier: BSD-2-Clause */
/* Names of locations and processes. They are the caller's to free, and printable unless noted. */
#pragma once

#include "lib/profile/profile.h"

/*
 * The demangled name of a location's symbol, or for code that has none, its file and the offset at
 * which its function starts: "gzip@0x4a00". NULL if not even that is known. Not made printable.
 */
char *name_symbol(const struct location *location);

/* Gives the demangled name of a source frame's function, or NULL. It is not made printable. */
char *name_frame(const struct position_frame *frame);

/*
 * The symbol's name, followed by "[folded]" if other functions are known to share its code. It is
 * "[gzip]" without a symbol, and "[unknown]" or "[kernel]" without a file.
 */
char *name_function(const struct location *location);

/* A source line such as "deflate.c:12", or "" if it is unknown; to free. */
char *name_line(const struct position_frame *frame);

/* The result of brief_address, followed by " (deflate.c:12)" if the line is known. */
char *name_location(const struct location *location);

/* A short name such as "gzip" or "[kernel]", or "" if the location has no binary. */
char *name_binary(const struct location *location);

char *name_process(const struct process *process);

/* The name of a function that was inlined at the location; index 0 is the innermost. */
char *name_inlined(const struct location *location, size_t index);

/* These are name_function and name_inlined for rows of text, as short_names.h shortens them. */
char *brief_function(const struct location *location);
char *brief_inlined(const struct location *location, size_t index);

/* An address such as "deflate+0x1c", "gzip+0x4a10" or "0x7f3a10", with a brief function. */
char *brief_address(const struct location *location);

/* The source position that resolve_profile has added to a location, or NULL. */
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
