/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides which unit, function, sequence of lines and symbol the code at an address belongs to, so
 * that they agree. Several may claim it: each unit that had a copy of an inline function, and each
 * of the identical functions that the linker or the compiler folded into one.
 */
#pragma once

#include "lib/dwarf/units.h"
#include "lib/symbols/aliases.h"
#include "lib/symbols/lines.h"

struct attribution {
	uint64_t start, end; /* the addresses for which all this holds */
	struct unit *unit;   /* this and the next two may be NULL */
	Dwarf_Die *function;
	const struct extent *sequence;
	bool is_folded;
	struct folding folding;
};

struct attribution attribution_at(struct units *units, const struct alias_index *symbols,
				  uint64_t address);
