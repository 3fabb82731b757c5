/* SPDX-License-Identifier: BSD-2-Clause */
/* The subject's edges and ranges at its own addresses, weighed and summed over all runs. */
#pragma once

#include "lib/optimize/runs.h"

/* What an optimizer needs to know of the branch that an edge or a range begins with. */
enum arrival {
	ARRIVAL_OTHER,
	ARRIVAL_JUMP,
	ARRIVAL_RETURN,
	ARRIVAL_INDIRECT,
};

/* An edge, one of whose ends may be ELSEWHERE; or a range, with the branch that ends it. */
struct weighted_count {
	struct weighted_key {
		uint64_t first;
		uint64_t second;
		uint32_t arrival;
		uint32_t stops; /* 1 for a range that is not known to end with a taken branch */
	} key;
	double count;
	double inferred; /* the part of `count` that no trace saw */
	double mispredicted;
	uint64_t seen; /* the count before weighing */
};

struct weighted_edges {
	struct dict edges;  /* sorted by address, as are the ranges */
	struct dict ranges; /* each lies within one function */
	struct dict falls;  /* inferred only: from a block's last instruction into the next block */
	bool has_mispredictions;
	uint64_t impossible; /* executions of ranges that ran out of their function */
};

#define AUTO_WEIGHTED_EDGES __attribute__((cleanup(weighted_edges_clear)))

struct weighted_edges weighted_edges_new(void);

/* The order of the rows: by address. */
int weighted_count_order(const void *left, const void *right);

/* Afterwards subject_function_at answers for every address of the edges and ranges. */
int weighted_edges_build(struct weighted_edges *weighted, struct subject *subject,
			 const struct runs *runs);
void weighted_edges_clear(struct weighted_edges *weighted);

/* Rounds a count. One above 0 stays so, as 0 would tell an optimizer that the code is cold. */
uint64_t round_count(double count);

/* A function that holds a range. weighted_edges_functions gives a dict of them, to clear. */
struct covered_function {
	uint64_t key; /* the function's address */
	struct function function;
};

struct dict weighted_edges_functions(const struct weighted_edges *weighted,
				     const struct subject *subject);

/* How often the ranges ran over the bytes from `key` up to the next row's. */
struct range_level {
	uint64_t key;
	double count;
};

/* Gives a dict of struct range_level by address, to clear. */
struct dict weighted_edges_levels(const struct weighted_edges *weighted);
