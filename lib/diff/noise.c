/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/noise.h"

#include <math.h>

#define FALSE_ALARMS 0.05
#define BISECTIONS 40

double evidence_needed(size_t comparisons)
{
	return log(2 * (double)max(comparisons, 1) / FALSE_ALARMS);
}

/*
 * The bounds are Chernoff's: the mean of n independent values between 0 and 1 strays as far as q
 * from the true p with a chance of at most exp(-n KL(q, p)). Unlike the normal approximation, that
 * also holds for the few counts and the far tails that thousands of comparisons bring.
 */
static double divergence(double seen, double truth)
{
	return (seen > 0 ? seen * log(seen / truth) : 0) +
	       (seen < 1 ? (1 - seen) * log((1 - seen) / (1 - truth)) : 0);
}

/* How far the truth can lie from the observation on the way to `end`, which is 0 or 1. */
static double reach(struct observation seen, double end, double evidence)
{
	double near = seen.value, far = end;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (near + far) / 2;

		if (seen.size * divergence(seen.value, middle) < evidence)
			near = middle;
		else
			far = middle;
	}
	return fabs(far - seen.value);
}

/* The errors of the two sides are independent, so they add as squares. */
double sure_difference(struct observation a, struct observation b, double evidence)
{
	double rise = b.value - a.value;

	return fabs(rise) - hypot(reach(a, rise > 0, evidence), reach(b, rise <= 0, evidence));
}

bool depends_on_host(const struct location *location)
{
	/* Which of these has the samples depends on the architecture and on what was inlined. */
	static const char *const names[] = {
		"clear_page",      "clear_page_erms", "clear_page_rep",
		"clear_page_orig", "__pi_clear_page", "kernel_init_pages",
		"post_alloc_hook", "prep_new_page",   "folio_zero_user",
	};

	if (!location->symbol || !streq(location->binary->path, KERNEL_PATH))
		return false;
	for (size_t i = 0; i < LENGTH(names); i++)
		if (streq(location->symbol->name, names[i]))
			return true;
	return false;
}

/*
 * A whole burst can fall within one phase of a program, and all of a machine's CPUs have their
 * bursts at the same moments. So there are no more observations than bursts, however many CPUs were
 * busy; and no more than a busy CPU would have needed, however many bursts found nothing.
 */
double samples_per_observation(const struct selection *selection)
{
	const struct window *window = &selection->sum->window;
	uint64_t interval = window->sampling_config.burst_interval;
	double least = (double)max(selection->weight, selection->burst_weight), bursts;

	if (!interval || !window->duration)
		return least;
	bursts = fmax((double)window->duration / (double)interval, 1);
	return fmax(least, (double)profile_totals(selection->sum).count[COUNT_SAMPLES] / bursts);
}
