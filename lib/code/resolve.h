/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds to a profile what was not stored with it: names that were missing, and source lines. */
#pragma once

#include "lib/code/binary_files.h"
#include "lib/profile/offsets.h"
#include "lib/symbols/lines.h"

/* The kernel's offsets are not those of any file, nor are those of generated code. */
static inline bool binary_has_file(const struct binary *binary)
{
	return *binary->path == '/' || streq(binary->path, VDSO_PATH);
}

/*
 * Names what it can of the places that have no name. With `lines`, binary_position_at then answers
 * for each place's location_named_offset, if its binary has DWARF.
 */
void resolve_profile(struct profile *profile, struct finder *finder, bool lines);

/* Makes binary_position_at answer for any other offsets too, such as each instruction's. */
void resolve_positions(struct binary *binary, const struct elf_file *debug,
		       const struct offsets *offsets);
void resolve_position(struct binary *binary, struct lines *lines, uint64_t offset);
