/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * With -gsplit-dwarf, a binary has only a skeleton of each unit. The rest, with the functions and
 * the inlined calls, is in a .dwo file, an object file or a package, and has the skeleton's id.
 */
#pragma once

#include "lib/dwarf/sections.h"

/* Where to look besides the path that a skeleton names. A zeroed struct is nowhere. */
struct split_places {
	char **files; /* packages, and files of single units, whatever they are called */
	size_t file_count;
	char **directories; /* where the binary and its debug file lie */
	size_t directory_count;
};

void split_places_clear(struct split_places *places);

struct split_units;

/* `binary` has the skeletons. Both arguments must outlast the result. */
struct split_units *split_units_new(const struct debug_sections *binary,
				    const struct split_places *places);
void split_units_free(struct split_units *units);

/* The name of the file that a skeleton was split into, or NULL for a unit that is whole. */
const char *split_file_name(Dwarf_Die *unit);

/* Finds the rest of a skeleton, which lasts as long as `units`. */
bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, Dwarf_Die *result);
