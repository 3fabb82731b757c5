/* SPDX-License-Identifier: BSD-2-Clause */
/* How much memory a binary's hot code is spread over, and how little it could be packed into. */
#pragma once

#include "lib/advise/cost.h"

#define CODE_PAGE_SIZE 4096

struct footprint {
	uint64_t hot_bytes; /* the hottest code, which makes up 99% of what ran */
	uint64_t hot_pages; /* the pages that it lies on */

	/* The fetches of lines that are not among the hottest that fit a first-level cache. */
	double misses;
	double packed_misses; /* the same, if the code were ordered by how often it runs */
};

/* Measures the code of the points in [first, end), which lie in one binary. */
struct footprint footprint_of(const struct cost_model *model, uint32_t first, uint32_t end);
