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
 * Samples are independent, but the entries within one are not: a trace can hold a loop's branch 128
 * times, all going the same way. So `repeats` entries, the most from one sample, count as one.
 */
struct estimate {
	struct fraction fraction;
	uint64_t repeats;
};

/* The evidence that each comparison needs, so that only 1 diff in 20 has a false alarm. */
double noise_evidence_needed(size_t comparisons);

/* A lower bound on how much the true fractions differ in the direction seen. It may be negative. */
double noise_sure_difference(struct estimate a, struct estimate b, double evidence);
