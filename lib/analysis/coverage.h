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
};

static inline uint64_t outcomes_total(struct outcomes outcomes)
{
	return outcomes.taken + outcomes.not_taken;
}

/* An instruction at which a branch left or arrived, or a sample landed. */
struct point {
	struct site site;
	uint32_t process; /* a process that ran the instruction, and has `place` */
	uint32_t place;
	struct outcomes outcomes;
	uint64_t samples;
};

struct coverage {
	const struct profile *profile;
	struct dict points; /* a list, ordered by site */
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

/* Counts the ranges that ran into a point from the code before it. */
static inline uint64_t coverage_arrivals(const struct coverage *coverage, uint32_t number)
{
	return number ? coverage_point(coverage, number - 1)->outcomes.not_taken : 0;
}

struct location point_location(const struct coverage *coverage, const struct point *point);
