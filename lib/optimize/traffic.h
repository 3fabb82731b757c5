/* SPDX-License-Identifier: BSD-2-Clause */
/* The subject's edges and ranges at its own addresses, weighed and summed over all runs. */
#pragma once

#include "lib/optimize/runs.h"

/* Return addresses in the subject, from the innermost outward, up to the first that is not. */
struct traffic_caller {
	struct traffic_caller_key {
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
struct traffic_count {
	struct traffic_key {
		uint64_t first;
		uint64_t second;
		uint32_t callers; /* or NO_ROW */
		uint32_t arrival;
	} key;
	double count;
	double mispredicted;
	uint64_t seen; /* before weighing */
};

struct traffic {
	struct dict edges;  /* by address, as are the next */
	struct dict ranges; /* each lies within one function */
	struct dict callers;
	bool has_mispredictions;
	uint64_t impossible; /* executions of ranges that ran out of their function */
};

#define AUTO_TRAFFIC __attribute__((cleanup(traffic_clear)))

/* Afterwards the subject knows the function at each of the traffic's addresses. */
int traffic_build(struct traffic *traffic, struct subject *subject, const struct runs *runs,
		  bool by_caller);
void traffic_clear(struct traffic *traffic);

/* As a whole number. What was seen never becomes 0, which would tell an optimizer that it is cold.
 */
uint64_t traffic_round(double count);

/* The functions that hold a range, as a dict of struct traffic_function by address, to clear. */
struct traffic_function {
	uint64_t key; /* its address */
	struct function function;
};

struct dict traffic_functions(const struct traffic *traffic, const struct subject *subject);

/* How often the ranges ran over the bytes from `key` up to the next row's. */
struct traffic_level {
	uint64_t key;
	double count;
};

/* A dict of those by address, to clear. */
struct dict traffic_levels(const struct traffic *traffic);

/* In a dict whose rows begin with an address and ascend by it, the first row above this one. */
size_t first_row_above(const struct dict *rows, uint64_t address);
