/* SPDX-License-Identifier: BSD-2-Clause */
/* Counts by source line, in a tree of functions and the copies that were inlined into them. */
#pragma once

#include "lib/optimize/origins.h"
#include "lib/optimize/weighted_edges.h"

/* A position is a line, counted from its function's declaration, above a discriminator. */
#define DISCRIMINATOR_BITS 16

/* A function, or one inlined copy of it. */
struct instance {
	struct instance_key {
		uint32_t outer;    /* the instance that holds this one, an earlier row; or NO_ROW */
		uint32_t position; /* that of the call, in `outer` */
		uint32_t function;
	} key;
	double entries;
};

/* How often a line ran if `target` is NO_ROW; otherwise how often it called `target`. */
struct line_count {
	struct line_count_key {
		uint32_t instance;
		uint32_t position;
		uint32_t target;
	} key;
	double count;
	bool has_statement;
	bool is_implied; /* the counts of the branches around it tell its own */
};

struct line_tree {
	struct dict instances;
	struct dict lines;
};

#define AUTO_LINE_TREE __attribute__((cleanup(line_tree_clear)))

/* What the compiler that reads the tree needs of it. */
struct line_tree_form {
	bool discriminators;
	bool direct_calls; /* direct calls have targets too, and not only indirect ones */

	/*
	 * An inlined copy counts under its own function as well as in its caller. gcc before 16
	 * looks there for the counts of a function that it inlines late; gcc 16 moves them there
	 * itself.
	 */
	bool repeats_copies;

	/*
	 * Implied lines are left out. gcc 16 gives an empty block the count of any assignment whose
	 * value flows through it, though only a part of the runs may have branched that way. It
	 * works out the count of a block without lines from those around it.
	 */
	bool omits_implied_lines;
};

/* The position of an inlined call has the copy's entries as its count. */
struct line_tree line_tree_of(const struct subject *subject, const struct weighted_edges *weighted,
			      struct origins *origins, struct line_tree_form form);
void line_tree_clear(struct line_tree *tree);
