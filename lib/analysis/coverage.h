/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How often the ranges ran over each instruction. Hardware records only taken branches, so this is
 * the only evidence of a branch that was not taken. It needs no binary.
 */
#pragma once

#include "lib/analysis/site.h"

/*
 * Of the ranges that reached an instruction, how many ended there and how many ran on. A
 * probability takes both from here: a record's oldest edge has no range before it, so counting
 * edges would overstate it.
 */
struct outcomes {
	uint64_t taken;
	uint64_t not_taken;
	uint64_t taken_weight; /* see weight_sums */
	uint64_t not_taken_weight;
};

static inline uint64_t outcomes_total(struct outcomes outcomes)
{
	return outcomes.taken + outcomes.not_taken;
}

static inline uint64_t outcomes_weight(struct outcomes outcomes)
{
	return outcomes.taken_weight + outcomes.not_taken_weight;
}

/* How likely the branch is to be taken. It must have outcomes. */
static inline double outcomes_taken_rate(struct outcomes outcomes)
{
	return (double)outcomes.taken_weight / (double)max(outcomes_weight(outcomes), 1);
}

/*
 * Whether the code that traces ran before they stopped counts as a range. It does not if they began
 * in it: had they taken a branch instead, that would have gone uncounted, so it would make branches
 * look less likely than they are.
 */
static inline bool stop_has_range(const struct process *process, const struct trace_stop *stop)
{
	return !stop->key.at_once && places_make_range(process, stop->key.start, stop->key.at);
}

/* An instruction at which a branch left or arrived, a sample landed, or a trace stopped. */
struct point {
	struct site site;
	uint32_t process; /* a process that ran the instruction, and has `place` */
	uint32_t place;
	struct outcomes outcomes;
	uint64_t samples;
};

/* The traces that ran one stretch of straight code, and stopped at its end for one reason. */
struct stop {
	struct stop_key {
		uint32_t at, start; /* numbers of points */
		uint32_t end;       /* enum trace_end */
		uint32_t has_range; /* see stop_has_range */
	} key;
	uint64_t count;
	uint64_t weight;
};

struct coverage {
	const struct profile *profile;
	struct dict points; /* a list, ordered by site */
	struct dict stops;  /* ordered by `at` */
	uint32_t **numbers; /* by process and place: the place's point, if it is one */
};

struct coverage coverage_of(const struct profile *profile);
void coverage_clear(struct coverage *coverage);
#define AUTO_COVERAGE __attribute__((cleanup(coverage_clear)))

/* The outcomes at any instruction, whether or not it is one of the points. */
struct outcomes coverage_at(const struct coverage *coverage, const struct site *site);

static inline const struct point *coverage_point(const struct coverage *coverage, uint32_t number)
{
	return dict_row(&coverage->points, number);
}

/* Gives the ranges that ran into a point from the code before it, as outcomes of that code. */
static inline struct outcomes coverage_arrivals(const struct coverage *coverage, uint32_t number)
{
	struct outcomes outcomes = { 0 };

	if (number)
		outcomes = coverage_point(coverage, number - 1)->outcomes;
	outcomes.taken = outcomes.taken_weight = 0;
	return outcomes;
}

/* Gives the number of the first stop at or after a point. */
uint32_t coverage_first_stop(const struct coverage *coverage, uint32_t point);

struct location point_location(const struct coverage *coverage, const struct point *point);
