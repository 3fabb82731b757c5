/* SPDX-License-Identifier: BSD-2-Clause */
/* What changed between two profiles, beyond what sampling explains. */
#pragma once

#include "lib/diff/diff_sides.h"
#include "lib/diff/noise.h"
#include "lib/profile/selection.h"

/* In the order of the list. Causes come first: a branch that turns moves the counts after it. */
enum change_kind {
	CHANGE_DIRECTION,      /* taken, of the times that it ran */
	CHANGE_MISPREDICTIONS, /* mispredicted, of the times that it was taken */
	CHANGE_FUNCTION,       /* its own samples, of all */
	CHANGE_FREQUENCY,      /* taken, of all taken branches; as are the next two */
	CHANGE_NEW,
	CHANGE_GONE,
	CHANGE_KIND_COUNT,
};

struct change {
	enum change_kind kind;
	struct fraction figures[SIDE_COUNT];
	struct location place; /* as it is after, unless only the other side has it */
	struct location to;    /* a branch's most frequent target */
	enum match match;
	bool inverted; /* the figure from before is turned round, as the condition seems to be */
	bool pooled;   /* it is about all the unnamed code of the binary */
	double impact; /* the share of all samples or branches that it concerns */
};

struct diff {
	const struct profile *profiles[SIDE_COUNT];
	uint64_t samples_taken[SIDE_COUNT];
	struct change *changes; /* by kind, and then by impact */
	size_t count;
	size_t comparisons;
	uint64_t unmatched; /* taken branches, after, that could not be compared */
	const char **notes; /* on what was not compared, and why */
	size_t note_count;
};

#define AUTO_DIFF __attribute__((cleanup(diff_clear)))

/* The result points into the two sums, which may gain names from each other. */
int diff_profiles(struct selection *before, struct selection *after, struct diff *result);
void diff_clear(struct diff *diff);

/* In percentage points. */
double change_points(const struct change *change);

/* By how many points it is for the worse; 0 if it is not. */
double change_harm(const struct change *change);
