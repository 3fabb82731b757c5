/* SPDX-License-Identifier: BSD-2-Clause */
/* The lists in a process's blob of counts, which docs/format.md describes. */
#pragma once

#include "lib/codec/grid.h"
#include "lib/profile/process.h"

#define CONTEXT_BITS 3

/* A reference is a position in its list plus one, or 0 for none. */

/* mapping; address less the mapping's start; flags and context */
static const enum grid_base place_layout[] = { BASE_ABOVE, BASE_ABOVE, BASE_NONE, 0 };

/* outer chain; place */
static const enum grid_base chain_layout[] = { BASE_ABOVE, BASE_ABOVE, 0 };

/* chain; flags; samples; branches; mispredicted; predicted; cycles */
static const enum grid_base stack_layout[] = { BASE_ABOVE, BASE_NONE, BASE_NONE, BASE_NONE,
					       BASE_NONE,  BASE_NONE, BASE_NONE, 0 };

/* from; to; next from; callers; the range's callers; traits; count; cycles; the range's cycles */
static const enum grid_base step_layout[] = { BASE_ABOVE, BASE_LEFT, BASE_LEFT, BASE_ABOVE,
					      BASE_LEFT,  BASE_NONE, BASE_NONE, BASE_NONE,
					      BASE_NONE,  0 };

/* place; number; samples; min; max; bits ever set; bits always set */
static const enum grid_base register_layout[] = { BASE_ABOVE, BASE_NONE, BASE_NONE, BASE_NONE,
						  BASE_NONE,  BASE_NONE, BASE_NONE, 0 };

static inline uint64_t place_base(const struct process *process, uint32_t mapping)
{
	return mapping == NO_ROW
		       ? 0
		       : ((struct mapping_key *)dict_row(&process->mappings, mapping))->start;
}
