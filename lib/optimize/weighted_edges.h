/* SPDX-License-Identifier: BSD-2-Clause */
/* The subject's edges and ranges at its own addresses, weighed and summed over all runs. */
#pragma once

#include "lib/optimize/runs.h"

/* Return addresses in the subject, from the innermost outward, up to the first that is not. */
struct weighted_edges_caller {
	struct weighted_edges_caller_key {
		uint64_t address;
		uint64_t outer; /* or NO_ROW */
	} key;
};

/* What an optimizer needs to know of the branch that an edge or a range begins with. */
enum arrival {
	ARRIVAL_OTHER,
	ARRIVAL_JUMP,
	ARRIVAL_RETURN,
	ARRIVAL_INDIRECT,
};

/* An edge, one of whose ends may be ELSEWHERE; or a range, with the branch that ends it. */
struct weighted_edges_count {
	struct weighted_edges_key {
		uint64_t first;
		uint64_t second;
		uint32_t callers; /* or NO_ROW */
		uint32_t arrival;
	} key;
	double count;
	double mispredicted;
	uint64_t seen; /* before weighing */
};

struct weighted_edges {
	struct dict edges;  /* by address, as are the next */
	struct dict ranges; /* each lies within one function */
	struct dict callers;
	bool has_mispredictions;
	uint64_t impossible; /* executions of ranges that ran out of their function */
};

#define AUTO_WEIGHTED_EDGES __attribute__((cleanup(weighted_edges_clear)))

/* Afterwards the subject knows the function at each of the traffic's addresses. */
int weighted_edges_build(struct weighted_edges *weighted, struct subject *subject,
			 const struct runs *runs, bool by_caller);
void weighted_edges_clear(struct weighted_edges *weighted);

/* As a whole number. What was seen never becomes 0, which would tell an optimizer that it is cold.
 */
uint64_t weighted_edges_round(double count);

/* The functions that hold a range, as a dict of struct traffic_function by address, to clear. */
struct weighted_edges_function {
	uint64_t key; /* its address */
	struct function function;
};

struct dict weighted_edges_functions(const struct weighted_edges *weighted,
				     const struct subject *subject);

/* How often the ranges ran over the bytes from `key` up to the next row's. */
struct weighted_edges_level {
	uint64_t key;
	double count;
};

/* A dict of those by address, to clear. */
struct dict weighted_edges_levels(const struct weighted_edges *weighted);

/* In a dict whose rows begin with an address and ascend by it, the first row above this one. */
size_t first_row_above(const struct dict *rows, uint64_t address);
