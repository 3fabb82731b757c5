/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts by source line, in a tree of functions and the copies that were inlined into them. */
#pragma once

#include "lib/optimize/origins.h"
#include "lib/optimize/weighted_edges.h"

/* A function, or one inlined copy of it. */
struct instance {
	struct instance_key {
		uint32_t outer; /* the instance that holds this one, an earlier row; or NO_ROW */
		uint32_t line;  /* the line of the call, in `outer` */
		uint32_t function;
	} key;
	double entries;
};

/* How often a line ran if `target` is NO_ROW; otherwise how often it called `target` indirectly. */
struct line_count {
	struct line_count_key {
		uint32_t instance;
		uint32_t line;
		uint32_t target;
	} key;
	double count;
};

struct line_tree {
	struct dict instances;
	struct dict lines;
};

#define AUTO_LINE_TREE __attribute__((cleanup(line_tree_clear)))

/*
 * gcc 12 looks for the counts of a function that it inlines late under that function itself. So an
 * inlined copy counts there as well as in its caller, and the call's line has the copy's entries.
 */
struct line_tree line_tree_of(const struct subject *subject, const struct weighted_edges *weighted,
			      struct origins *origins);
void line_tree_clear(struct line_tree *tree);
