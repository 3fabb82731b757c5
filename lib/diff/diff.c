/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/diff.h"

#include "lib/diff/diff_candidates.h"
#include "lib/diff/repeats.h"

/*
 * Two runs of one program really differ: other work on the machine shifts its time, and with that
 * the places where traces start. Enough samples would prove any such drift, so a change must be
 * sure to exceed these minimums. The two for growth are fractions of the share itself.
 */
#define MIN_TURN 0.03
#define MIN_TURN_OF_UNLIKE_TRACES 0.10
#define MIN_MISPREDICTIONS 0.02
#define MIN_FUNCTION_GROWTH 0.20
#define MIN_FREQUENCY_GROWTH 0.50
#define MIN_SHARE 0.002

#define FALSE_ALARMS 0.05
#define BISECTIONS 40

/* What is needed to estimate the sampling noise of one side. */
struct side_noise {
	const struct profile *profile;
	uint64_t weight;         /* the most samples that one independent observation stands for */
	struct repeats *repeats; /* made when first needed */
};

/*
 * Samples are independent, but the entries within one are not: a trace can hold a loop's branch 128
 * times, all going the same way. So `repeats` entries, the most from one sample, count as one.
 */
struct estimate {
	struct fraction fraction;
	uint64_t repeats;
};

/* The evidence that each comparison needs, so that only FALSE_ALARMS of all diffs raise one. */
static double evidence_needed(size_t comparisons)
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

/*
 * A lower bound, which may be negative, on how much the true fractions differ in the direction
 * seen. The errors of the two sides are independent, so they add as squares.
 */
static double sure_difference(struct estimate a, struct estimate b, double evidence)
{
	double rise = fraction_value(b.fraction) - fraction_value(a.fraction);

	return fabs(rise) - hypot(reach(a, rise > 0, evidence), reach(b, rise <= 0, evidence));
}

static double min_change(const struct comparison *comparison, const struct change *change)
{
	double a = fraction_value(change->figures[BEFORE]),
	       b = fraction_value(change->figures[AFTER]);
	double room = fmin(a * (1 - a), b * (1 - b));

	switch (change->kind) {
	case CHANGE_DIRECTION:
		return comparison->alike_traces ? MIN_TURN : MIN_TURN_OF_UNLIKE_TRACES;
	case CHANGE_MISPREDICTIONS:
		return comparison->alike_traces ? MIN_MISPREDICTIONS : MIN_TURN_OF_UNLIKE_TRACES;
	case CHANGE_FUNCTION:
		return MIN_SHARE + MIN_FUNCTION_GROWTH * room;
	default:
		return MIN_SHARE + MIN_FREQUENCY_GROWTH * room;
	}
}

static uint32_t repeats_of(struct side_noise *noise, const struct candidate *candidate,
			   enum side side)
{
	/* If this side never ran the branch, use the other side's repeats. */
	enum side mapper = candidate->has_site[side] ? side : !side;

	if (!noise[mapper].repeats)
		noise[mapper].repeats = repeats_new(noise[mapper].profile);
	return repeats_at(noise[mapper].repeats, &candidate->sites[mapper]);
}

static bool is_real(const struct comparison *comparison, struct side_noise *noise,
		    const struct candidate *candidate)
{
	const struct change *change = &candidate->change;
	struct estimate before = { change->figures[BEFORE], noise[BEFORE].weight };
	struct estimate after = { change->figures[AFTER], noise[AFTER].weight };
	double evidence = evidence_needed(comparison->count);
	double needed = min_change(comparison, change);

	/* Skip the search for repeats if the change fails even with independent entries. */
	if (fabs(change_points(change)) / 100 <= needed ||
	    sure_difference(before, after, evidence) <= needed)
		return false;
	if (change->kind == CHANGE_FUNCTION)
		return true;

	before.repeats *= repeats_of(noise, candidate, BEFORE);
	after.repeats *= repeats_of(noise, candidate, AFTER);
	return sure_difference(before, after, evidence) > needed;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	bool a_harms = change_harm(a) > 0, b_harms = change_harm(b) > 0;

	if (a->kind != b->kind)
		return compare_numbers(a->kind, b->kind);
	if (a_harms != b_harms)
		return b_harms - a_harms;
	return ((a->impact < b->impact) - (a->impact > b->impact))
		       ?: compare_numbers(a->location.offset, b->location.offset);
}

/* Keeps the significant changes, except counts explained by direction or function share. */
static void keep_real_changes(const struct comparison *comparison, struct side_noise *noise,
			      struct diff *diff)
{
	const struct candidate *last_function = NULL, *last_turn = NULL;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct candidate *candidate = &comparison->candidates[i];
		const struct change *change = &candidate->change;
		bool follows_turn =
			last_turn && last_turn->change.location.place == change->location.place;
		bool follows_function =
			last_function && last_function->function == candidate->function &&
			(change_points(&last_function->change) > 0) == (change_points(change) > 0);

		if ((change->kind == CHANGE_FREQUENCY && (follows_turn || follows_function)) ||
		    !is_real(comparison, noise, candidate))
			continue;
		last_function = change->kind == CHANGE_FUNCTION ? candidate : last_function;
		last_turn = change->kind == CHANGE_DIRECTION ? candidate : last_turn;
		*APPEND(diff->changes, diff->count) = *change;
	}
	sort_array(diff->changes, diff->count, sizeof(*diff->changes), compare_changes);
}

static bool reports_mispredictions(const struct counters *counters)
{
	return counters->count[COUNT_MISPREDICTED] || counters->count[COUNT_PREDICTED];
}

static void note(struct diff *diff, const char *text)
{
	*APPEND(diff->notes, diff->note_count) = text;
}

static void compare_configs(struct comparison *comparison, struct diff *diff)
{
	const struct sampling_config *a = &diff->profiles[BEFORE]->window.sampling_config;
	const struct sampling_config *b = &diff->profiles[AFTER]->window.sampling_config;
	const struct counters *before = &comparison->totals[BEFORE],
			      *after = &comparison->totals[AFTER];

	comparison->both_have_branches =
		before->count[COUNT_BRANCHES] && after->count[COUNT_BRANCHES];
	comparison->alike_samples = streq(a->event, b->event);
	comparison->alike_traces = comparison->alike_samples && a->depth == b->depth &&
				   a->looks_ahead == b->looks_ahead && streq(a->filter, b->filter);

	if (!comparison->alike_samples)
		note(diff, "The events differ, so shares of samples are not compared.");
	if (!comparison->both_have_branches) {
		note(diff, "Branches are not compared, as not both sides have any.");
		return;
	}
	if (!comparison->alike_traces)
		note(diff,
		     "The traces differ in depth, event, filter or kind, so shares of branches "
		     "are not compared, and no branch counts as new or gone.");
	if (!before->count[COUNT_RANGES] || !after->count[COUNT_RANGES])
		note(diff, "Directions are not compared, as that needs unfiltered branch history.");
	if (!reports_mispredictions(before) || !reports_mispredictions(after))
		note(diff, "Mispredictions are not compared, as not both sources report them.");
}

/* A whole burst can fall within one phase of a program, so its samples count as one. */
static struct side_noise noise_of(const struct selection *side)
{
	return (struct side_noise){ side->sum, max(side->weight, side->burst_weight) };
}

int diff_profiles(struct selection *before, struct selection *after, struct diff *result)
{
	struct profile *const sums[SIDE_COUNT] = { before->sum, after->sum };
	enum mode modes[] = { before->sum->window.sampling_config.mode,
			      after->sum->window.sampling_config.mode };
	struct side_noise noise[SIDE_COUNT] = { noise_of(before), noise_of(after) };
	struct comparison comparison = {
		.totals = { profile_totals(before->sum), profile_totals(after->sum) },
	};
	struct diff diff = { .profiles = { before->sum, after->sum },
			     .samples_taken = { before->samples_taken, after->samples_taken } };

	if (modes[BEFORE] != modes[AFTER])
		return fail(-EINVAL, "cannot compare entries of the mode %s with those of %s",
			    mode_names[modes[BEFORE]], mode_names[modes[AFTER]]);

	compare_configs(&comparison, &diff);
	comparison.sides = diff_sides_of(sums);
	diff_find_candidates(&comparison);
	keep_real_changes(&comparison, noise, &diff);

	diff.comparisons = comparison.count;
	if (comparison.both_have_branches)
		diff.unmatched =
			comparison.totals[AFTER].count[COUNT_BRANCHES] -
			min(comparison.compared, comparison.totals[AFTER].count[COUNT_BRANCHES]);
	*result = diff;

	diff_sides_clear(&comparison.sides);
	free(comparison.candidates);
	repeats_free(noise[BEFORE].repeats);
	repeats_free(noise[AFTER].repeats);
	return 0;
}

void diff_clear(struct diff *diff)
{
	free(diff->changes);
	free(diff->notes);
	*diff = (struct diff){ 0 };
}
