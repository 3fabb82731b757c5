/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds to a profile what was not stored with it: names that were missing, and source lines. */
#pragma once

#include "lib/code/binary_files.h"
#include "lib/profile/offsets.h"
#include "lib/symbols/lines.h"

/* False for the kernel and for generated code, whose offsets are not those of any file. */
static inline bool binary_has_file(const struct binary *binary)
{
	return *binary->path == '/' || streq(binary->path, VDSO_PATH);
}

/*
 * Names the places that have no name yet, where their files can be found. With `lines`,
 * binary_position_at then answers for each place's location_named_offset, if there is DWARF.
 */
void resolve_profile(struct profile *profile, struct finder *finder, bool lines);

/* Resolves the lines of Go programs alone. `symbols` is as for finder_new. */
int resolve_go_lines(struct profile *profile, const char *symbols);

/* Makes binary_position_at answer for one more offset, such as that of an instruction. If the code
 * is folded, this may rename its symbol. */
void resolve_position(struct binary *binary, struct lines *lines, uint64_t offset);

/* Adds symbols to the binary for the functions at these addresses, which are in ascending order. */
void resolve_names(struct binary *binary, const struct binary_files *files,
		   const struct offsets *addresses);
