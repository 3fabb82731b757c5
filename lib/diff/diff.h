/* SPDX-License-Identifier: BSD-2-Clause */
/* What changed between two profiles, beyond what sampling explains. */
#pragma once

#include <math.h>

#include "lib/diff/cpu_time.h"
#include "lib/diff/noise.h"

/* A figure, and the counts that it rests on. With weights, it is not their ratio. */
struct fraction {
	uint64_t part;
	uint64_t whole;
	double value;
};

static inline struct fraction fraction_of(uint64_t part, uint64_t whole)
{
	return (struct fraction){ part, whole, whole ? (double)part / (double)whole : 0 };
}

/* Kinds in output order. Causes come first: a change of direction also changes later counts. */
enum change_kind {
	CHANGE_DIRECTION,      /* the share of a branch's runs in which it was taken */
	CHANGE_MISPREDICTIONS, /* the share of a branch's taken runs that were mispredicted */
	CHANGE_ESTIMATE,       /* the estimated share of all its runs that are mispredicted */
	CHANGE_FUNCTION,       /* a function's share of all samples */
	CHANGE_FREQUENCY,      /* a branch's share of all taken branches, as for the next two */
	CHANGE_NEW,
	CHANGE_GONE,
	CHANGE_KIND_COUNT,
};

/* One figure that differs between the two sides. */
struct change {
	enum change_kind kind;
	struct fraction figures[SIDE_COUNT];
	struct location location; /* on the side AFTER, unless only BEFORE has it */
	struct location to;       /* a branch's most frequent target */
	enum match match;
	bool inverted; /* the condition seems inverted, so BEFORE's figure was inverted */
	bool pooled;   /* the change is about all the unnamed code of the binary */
	double impact; /* the share of all samples or branches that it concerns */
};

/* The size of a change, in percentage points. */
static inline double change_points(const struct change *change)
{
	return 100 * (change->figures[AFTER].value - change->figures[BEFORE].value);
}

/* By how many percentage points a change is for the worse; 0 if it is not. */
static inline double change_harm(const struct change *change)
{
	double points = change_points(change);

	if (depends_on_host(&change->location))
		return 0;
	return change->kind == CHANGE_DIRECTION ? fabs(points) : fmax(points, 0);
}

struct diff {
	const struct profile *profiles[SIDE_COUNT];
	uint64_t samples_taken[SIDE_COUNT];
	struct change *changes; /* ordered by kind, and then by impact */
	size_t count;
	struct cpu_time time;
	size_t comparisons;
	uint64_t unmatched; /* taken branches of the side AFTER that could not be compared */
	char **notes;       /* sentences on what was not compared, and why */
	size_t note_count;
};

#define AUTO_DIFF __attribute__((cleanup(diff_clear)))

/* The result points into the two sums, which may gain names from each other, and lose traces. */
int diff_profiles(struct selection *const selections[SIDE_COUNT], const struct time_scale *scale,
		  struct diff *result);
void diff_clear(struct diff *diff);
