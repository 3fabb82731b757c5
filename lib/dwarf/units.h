/* SPDX-License-Identifier: BSD-2-Clause */
/* A binary's compilation units, their functions and their sequences of lines, found by address. */
#pragma once

#include "lib/dwarf/entries.h"
#include "lib/dwarf/extents.h"
#include "lib/dwarf/line_program.h"
#include "lib/dwarf/split_units.h"

#define MAX_SCOPE_NESTING 256
#define NO_LINE_TABLE UINT64_MAX

struct unit {
	Dwarf_Die die;
	uint64_t table; /* the offset of its line table, or NO_LINE_TABLE */

	/* The rest is set by units_get. */
	bool is_read;
	bool lacks_split_part;
	Dwarf_Die root; /* `die`, or the split unit that it is the skeleton of */
	const char *directory;
	struct line_files files;
	uint64_t base, size;      /* of its code, if it is split and its code is in one piece */
	struct extents functions; /* an owner is an index in `definitions` */
	Dwarf_Die *definitions;   /* all that it defines, even what left no code */
	size_t definition_count;
	Dwarf_Die *imports; /* the partial units into which dwz moved some that left no code */
	size_t import_count;
};

struct units {
	struct debug_sections sections, shared_sections;
	struct dwarf_view view, shared_view;
	struct code_bounds code;
	struct split_units *split_units;
	struct unit *items;
	size_t count;
	struct extents extents;   /* an owner is an index in `items` */
	struct extents sequences; /* an owner is a table's offset, and a detail a position in it */
};

/*
 * `supplement` has what dwz moved out of the file, and may be NULL. Returns NULL if there is no
 * DWARF. The arguments must outlast the result. Code that the linker discarded is left out.
 */
struct units *units_open(Elf *elf, Elf *supplement, const struct split_places *places);
void units_free(struct units *units);
DEFINE_CLEANUP(struct units *, units_free);

/* Gives a unit with its functions, which are read when it is first asked for. */
struct unit *units_get(struct units *units, uint64_t index);

/* What a unit says about its compiler, or NULL. */
const char *units_producer(struct units *units, uint64_t index);

/* Whether `matches` accepts any function that the unit defines, with or without code. */
bool unit_defines(const struct units *units, const struct unit *unit,
		  bool (*matches)(const Dwarf_Die *function, const void *context),
		  const void *context);

/* Gives the rows of one of the `sequences`. The caller frees their items. */
struct table_rows units_read_sequence(const struct units *units, const struct extent *sequence);

/*
 * Fills `scopes` with a function and the calls that were inlined into it at the address, from the
 * outermost inward. Returns how many there are.
 */
size_t unit_scopes_at(const struct unit *unit, const Dwarf_Die *function, uint64_t address,
		      Dwarf_Die *scopes, size_t room);
