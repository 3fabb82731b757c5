/* SPDX-License-Identifier: BSD-2-Clause */
/* How much of the difference between two sampled fractions chance cannot explain. */
#pragma once

#include "lib/base/base.h"

struct fraction {
	uint64_t part;
	uint64_t whole;
};

static inline double fraction_value(struct fraction fraction)
{
	return fraction.whole ? (double)fraction.part / (double)fraction.whole : 0;
}

/*
 * Samples are independent, and the entries within one are not: a trace can hold one loop's branch
 * 128 times, all going the same way. So `repeats`, the most that one sample can add, count as one.
 */
struct estimate {
	struct fraction fraction;
	uint64_t repeats;
};

/* The evidence that each of so many comparisons needs, for chance to pass any in 1 of 20 diffs. */
double noise_evidence_needed(size_t comparisons);

/* The least that the true fractions differ by, in the direction seen. It may be negative. */
double noise_sure_difference(struct estimate a, struct estimate b, double evidence);
