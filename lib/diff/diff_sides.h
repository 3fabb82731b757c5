/* SPDX-License-Identifier: BSD-2-Clause */
/* The two profiles of a diff, as functions and branches that can be matched with each other. */
#pragma once

#include "lib/analysis/hot.h"

#define NO_LINE INT64_MIN

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT,
};

/* How two branches were found to be the same one. */
enum match {
	MATCH_NONE,
	MATCH_CODE,   /* their functions are laid out alike */
	MATCH_LINE,   /* by the distance from the first line of the function */
	MATCH_OFFSET, /* by the distance in bytes from one end of the function */
	MATCH_SHAPE,  /* by their rank in functions that branch alike */
	MATCH_COUNT,
};

/* One branch instruction, with all its targets. */
struct diff_branch {
	struct {
		struct site function;
		uint64_t offset; /* the branch's offset from the start of the function */
	} key;
	struct site site;
	struct location from, to; /* `to` is its most frequent target */
	enum branch_type type;
	bool many_targets;
	struct edge_counts counts;
	struct outcomes outcomes;

	/* What the last diff_match_branches found. */
	int64_t line, target_line; /* from the function's first line, as on AFTER; or NO_LINE */
	struct diff_branch *partner;
	enum match match;
	bool may_be_inverted; /* taken on one side may mean not taken on the other */
	bool alone;           /* the other side surely never took this branch */
};

/* One copy of a function's code. */
struct diff_body {
	const struct hot_function *hot;
	struct diff_branch *branches; /* ordered by offset */
	size_t count;
	struct diff_body *next; /* the next hottest body of the same function */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `branch` is being declared */
#define FOR_EACH_BRANCH(branch, body)                                                              \
	for (struct diff_branch *branch = (body)->branches;                                        \
	     branch && branch < (body)->branches + (body)->count; branch++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* All the code that has one name in the builds of one binary. */
struct diff_function {
	struct digest key;
	bool pooled; /* all of a binary's code that cannot be told apart across the builds */
	struct location location; /* in its hottest body of AFTER, or else of BEFORE */
	struct diff_body *bodies[SIDE_COUNT];
	uint64_t samples[SIDE_COUNT];
};

struct diff_side {
	struct dict functions; /* rows of struct hot_function */
	struct dict branches;
	struct coverage coverage;
	struct diff_body *bodies;
};

struct diff_sides {
	struct diff_side sides[SIDE_COUNT];
	struct dict functions;
};

/* Indexes both profiles. Where both have a binary, each gains the names that only the other had. */
struct diff_sides diff_sides_of(struct profile *const profiles[SIDE_COUNT]);
void diff_sides_clear(struct diff_sides *sides);

/* Whether two binaries hold the same code. Either may be NULL. */
bool diff_same_binary(const struct binary *a, const struct binary *b);

bool diff_has_lines(const struct diff_body *body);

/* Sets the lines of both bodies' branches. */
void diff_number_lines(struct diff_body *const bodies[SIDE_COUNT]);

/* Sets the partners of both bodies' branches. Gives whether the bodies are laid out alike. */
bool diff_match_branches(struct diff_body *const bodies[SIDE_COUNT]);
