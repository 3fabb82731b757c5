/* SPDX-License-Identifier: BSD-2-Clause */
/* The lists in a process's blob of counts, which docs/format.md describes. */
#pragma once

#include "lib/codec/grid.h"
#include "lib/profile/process.h"

#define CONTEXT_BITS 3

/* A blob may end after the lists of this many kinds of record. Those that it lacks are empty. */
#define KINDS_IN_EVERY_BLOB 3

/* In a blob, a reference to a row is its position in its list plus one, or 0 for none. */

/* A place's columns: its mapping, its address less the mapping's start, its flags and context. */
static const enum grid_base place_layout[] = { BASE_ABOVE, BASE_ABOVE, BASE_NONE, 0 };

/* A chain's columns: its outer chain, and its place. */
static const enum grid_base chain_layout[] = { BASE_ABOVE, BASE_ABOVE, 0 };

_Static_assert(MAX_RECORD_FIELDS <= GRID_MAX_COLUMNS, "a grid has a column for each field");

/*
 * A record's columns are its fields. A reference is stored as its difference from the field before
 * it, if that refers to the same list, and otherwise from the same field of the row before.
 */
static inline void record_columns(const struct record_layout *layout,
				  enum grid_base columns[GRID_MAX_COLUMNS + 1])
{
	size_t count = layout->key_count + layout->value_count;

	for (size_t i = 0; i < count; i++) {
		if (i >= layout->key_count || layout->key[i].target == TARGET_NOTHING)
			columns[i] = BASE_NONE;
		else if (i && layout->key[i].target == layout->key[i - 1].target)
			columns[i] = BASE_LEFT;
		else
			columns[i] = BASE_ABOVE;
	}
	columns[count] = 0;
}

static inline uint64_t place_base(const struct process *process, uint32_t mapping)
{
	return mapping == NO_ROW
		       ? 0
		       : ((struct mapping_key *)dict_row(&process->mappings, mapping))->start;
}

/* Writes the list of whole traces. `places` has each place's reference in the blob. */
void traces_encode(const struct process *process, const uint32_t *places, struct grid_output *out);

/* Reads that list, or passes over it if `process` is NULL. Gives false if it is damaged. */
bool traces_decode(struct cursor *in, struct process *process);
