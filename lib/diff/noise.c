/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The bounds are Chernoff's: the mean of n independent values between 0 and 1 strays as far as q
 * from the true p with a chance of at most exp(-n KL(q, p)). Unlike the normal approximation, that
 * also holds for the few counts and the far tails that thousands of comparisons bring.
 */
#include "lib/diff/noise.h"

#include <math.h>

#define FALSE_ALARMS 0.05
#define BISECTIONS 40

double noise_evidence_needed(size_t comparisons)
{
	return log(2 * (double)max(comparisons, 1) / FALSE_ALARMS);
}

static double divergence(double seen, double truth)
{
	return (seen > 0 ? seen * log(seen / truth) : 0) +
	       (seen < 1 ? (1 - seen) * log((1 - seen) / (1 - truth)) : 0);
}

/* How far the truth can lie from the estimate on the way to `end`, which is 0 or 1. */
static double reach(struct estimate estimate, double end, double evidence)
{
	double size = (double)estimate.fraction.whole / (double)max(estimate.repeats, 1);
	double seen = fraction_value(estimate.fraction), near = seen, far = end;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (near + far) / 2;

		if (size * divergence(seen, middle) < evidence)
			near = middle;
		else
			far = middle;
	}
	return fabs(far - seen);
}

/* The errors of the two sides are independent, so they add as squares. */
double noise_sure_difference(struct estimate a, struct estimate b, double evidence)
{
	double rise = fraction_value(b.fraction) - fraction_value(a.fraction);

	return fabs(rise) - hypot(reach(a, rise > 0, evidence), reach(b, rise <= 0, evidence));
}
