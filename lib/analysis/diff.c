/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/diff.h"

#include <math.h>

#include "lib/analysis/repeats.h"

/*
 * Two runs of one program really differ: other work on the machine moves its time about, and with
 * that the places where traces start. Enough samples would prove any such drift, so a change must
 * be sure to exceed these. Those for shares are in parts of the share.
 */
#define LEAST_TURN 0.03
#define LEAST_TURN_OF_UNLIKE_TRACES 0.10
#define LEAST_MISPREDICTIONS 0.02
#define LEAST_FUNCTION_GROWTH 0.20
#define LEAST_FREQUENCY_GROWTH 0.50
#define LEAST_SHARE 0.002

struct candidate {
	struct change change;
	const struct diff_function *function;
	struct site sites[SIDE_COUNT];
	bool has_site[SIDE_COUNT];
};

struct comparison {
	struct diff_sides sides;
	struct books totals[SIDE_COUNT];
	struct repeats *repeats[SIDE_COUNT]; /* made when first needed */
	bool alike_samples;                  /* they were started by the same kind of event */
	bool alike_traces;                   /* and they are as long, and hold the same branches */
	bool both_have_branches;
	struct candidate *candidates;
	size_t count;
	uint64_t compared; /* of the taken branches after */
};

static void comparison_clear(struct comparison *comparison)
{
	diff_sides_clear(&comparison->sides);
	repeats_free(comparison->repeats[BEFORE]);
	repeats_free(comparison->repeats[AFTER]);
	free(comparison->candidates);
}

double change_points(const struct change *change)
{
	return 100 *
	       (fraction_value(change->figures[AFTER]) - fraction_value(change->figures[BEFORE]));
}

double change_harm(const struct change *change)
{
	double points = change_points(change);

	return change->kind == CHANGE_DIRECTION ? fabs(points) : fmax(points, 0);
}

static void propose(struct comparison *comparison, struct candidate candidate,
		    enum change_kind kind, struct fraction before, struct fraction after)
{
	struct change *change = &candidate.change;
	bool is_rate = kind == CHANGE_DIRECTION || kind == CHANGE_MISPREDICTIONS;

	if (!before.whole || !after.whole || before.part > before.whole || after.part > after.whole)
		return;

	change->kind = kind;
	change->figures[BEFORE] = before;
	change->figures[AFTER] = after;
	change->impact = fabs(change_points(change)) / 100;
	if (is_rate)
		change->impact *= fraction_value((struct fraction){
			after.whole, comparison->totals[AFTER].count[COUNT_BRANCHES] });
	*APPEND(comparison->candidates, comparison->count) = candidate;
}

static bool may_be_conditional(const struct diff_branch *branch)
{
	return branch->type == BRANCH_UNKNOWN || branch->type == BRANCH_CONDITIONAL ||
	       branch->type == BRANCH_CONDITIONAL_CALL || branch->type == BRANCH_CONDITIONAL_RETURN;
}

static struct fraction taken_of(const struct diff_branch *branch)
{
	return (struct fraction){ branch->outcomes.taken, outcomes_total(branch->outcomes) };
}

static struct fraction mispredicted_of(const struct diff_branch *branch)
{
	return (struct fraction){ branch->counts.mispredicted,
				  branch->counts.mispredicted + branch->counts.predicted };
}

static struct fraction share_of(const struct comparison *comparison, enum side side,
				const struct diff_branch *branch)
{
	return (struct fraction){ branch->counts.count,
				  comparison->totals[side].count[COUNT_BRANCHES] };
}

/* Whether an inverted condition would explain most of the difference. */
static bool look_inverted(struct fraction before, struct fraction after)
{
	double a = fraction_value(before), b = fraction_value(after);

	return before.whole && after.whole && fabs(1 - a - b) < fabs(a - b) / 2;
}

/* One of the two may never have been taken. Where a function has copies, counts are no `whole`. */
static void compare_branches(struct comparison *comparison, const struct diff_function *function,
			     const struct diff_branch *before, const struct diff_branch *after,
			     bool whole)
{
	const struct diff_branch *seen = after->counts.count ? after : before;
	struct fraction earlier = taken_of(before), later = taken_of(after);
	struct candidate candidate = {
		.change = { .place = seen->from, .to = seen->to, .match = seen->match },
		.function = function,
		.sites = { before->site, after->site },
		.has_site = { before->counts.count || earlier.whole,
			      after->counts.count || later.whole },
	};
	enum change_kind kind = !candidate.has_site[BEFORE]  ? CHANGE_NEW
				: !candidate.has_site[AFTER] ? CHANGE_GONE
							     : CHANGE_FREQUENCY;

	candidate.change.inverted =
		seen->may_be_inverted && may_be_conditional(seen) && look_inverted(earlier, later);
	if (candidate.change.inverted)
		earlier.part = earlier.whole - earlier.part;
	if (may_be_conditional(seen))
		propose(comparison, candidate, CHANGE_DIRECTION, earlier, later);
	if (candidate.change.inverted)
		return;

	propose(comparison, candidate, CHANGE_MISPREDICTIONS, mispredicted_of(before),
		mispredicted_of(after));
	if (whole && comparison->alike_traces)
		propose(comparison, candidate, kind, share_of(comparison, BEFORE, before),
			share_of(comparison, AFTER, after));
}

/* The same instruction in a body that is laid out alike, where it was never taken. */
static struct diff_branch untaken_in(const struct diff_side *side, const struct diff_body *body,
				     const struct diff_branch *branch)
{
	const struct symbol *symbol = body->hot->location.symbol;
	struct site site =
		site_moved(body->hot->key, (symbol ? symbol->offset : 0) + branch->key.offset);

	return (struct diff_branch){
		.site = site,
		.outcomes = coverage_at(&side->coverage, &(struct point_key){ site }),
	};
}

/* One of the bodies is NULL if only the other side has the function. */
static void compare_bodies(struct comparison *comparison, const struct diff_function *function,
			   struct diff_body *const bodies[SIDE_COUNT], bool whole)
{
	bool both = bodies[BEFORE] && bodies[AFTER], alike = both && diff_match_branches(bodies);

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; bodies[side] && i < bodies[side]->count; i++) {
			const struct diff_branch *branch = &bodies[side]->branches[i];
			struct diff_branch other = { 0 };

			if (branch->partner ? side == BEFORE : both && !branch->alone)
				continue;
			if (branch->partner)
				other = *branch->partner;
			else if (alike)
				other = untaken_in(&comparison->sides.sides[!side], bodies[!side],
						   branch);

			compare_branches(comparison, function, side == BEFORE ? branch : &other,
					 side == AFTER ? branch : &other, whole);
			comparison->compared += side == AFTER ? branch->counts.count : 0;
		}
	}
}

/* Static functions can share a name, and a history can hold several builds. */
static struct diff_body *find_counterpart(const struct diff_function *function,
					  const struct diff_body *after)
{
	const struct location *wanted = &after->hot->location;
	struct diff_body *other_build = NULL;
	size_t other_builds = 0;

	for (struct diff_body *body = function->bodies[BEFORE]; body; body = body->next) {
		if (diff_same_binary(body->hot->location.binary, wanted->binary) &&
		    body->hot->key.offset == after->hot->key.offset)
			return body;
		other_build = body;
		other_builds++;
	}
	if (other_builds != 1)
		return NULL;

	for (struct diff_body *body = function->bodies[AFTER]; body; body = body->next)
		if (body != after && body->hot->key.binary == after->hot->key.binary)
			return NULL;
	return other_build;
}

static void compare_function(struct comparison *comparison, const struct diff_function *function)
{
	struct diff_body *before = function->bodies[BEFORE], *after = function->bodies[AFTER];
	bool whole = !(before && before->next) && !(after && after->next);
	struct candidate candidate = {
		.change = { .place = (after ?: before)->hot->location, .pooled = function->pooled },
		.function = function,
	};

	if (comparison->alike_samples)
		propose(comparison, candidate, CHANGE_FUNCTION,
			(struct fraction){ function->samples[BEFORE],
					   comparison->totals[BEFORE].count[COUNT_SAMPLES] },
			(struct fraction){ function->samples[AFTER],
					   comparison->totals[AFTER].count[COUNT_SAMPLES] });
	if (function->pooled || !comparison->both_have_branches)
		return;

	for (struct diff_body *body = before; body && !after; body = body->next)
		compare_bodies(comparison, function, (struct diff_body *[]){ body, NULL }, true);
	for (struct diff_body *body = after; body; body = body->next) {
		struct diff_body *counterpart = find_counterpart(function, body);

		if (counterpart || !before)
			compare_bodies(comparison, function,
				       (struct diff_body *[]){ counterpart, body },
				       whole || !before);
	}
}

static double least_change(const struct comparison *comparison, const struct change *change)
{
	double a = fraction_value(change->figures[BEFORE]),
	       b = fraction_value(change->figures[AFTER]);
	double room = fmin(a * (1 - a), b * (1 - b));

	switch (change->kind) {
	case CHANGE_DIRECTION:
		return comparison->alike_traces ? LEAST_TURN : LEAST_TURN_OF_UNLIKE_TRACES;
	case CHANGE_MISPREDICTIONS:
		return comparison->alike_traces ? LEAST_MISPREDICTIONS
						: LEAST_TURN_OF_UNLIKE_TRACES;
	case CHANGE_FUNCTION:
		return LEAST_SHARE + LEAST_FUNCTION_GROWTH * room;
	default:
		return LEAST_SHARE + LEAST_FREQUENCY_GROWTH * room;
	}
}

static uint32_t repeats_of(struct comparison *comparison, const struct candidate *candidate,
			   enum side side)
{
	/* A side that never ran the branch cannot tell how it would repeat. */
	enum side witness = candidate->has_site[side] ? side : !side;

	if (!comparison->repeats[witness])
		comparison->repeats[witness] =
			repeats_new(comparison->sides.sides[witness].profile);
	return repeats_at(comparison->repeats[witness], &candidate->sites[witness]);
}

static bool is_real(struct comparison *comparison, const struct candidate *candidate)
{
	const struct change *change = &candidate->change;
	struct estimate before = { change->figures[BEFORE], 1 },
			after = { change->figures[AFTER], 1 };
	double evidence = noise_evidence_needed(comparison->count);
	double needed = least_change(comparison, change);

	/* Most fail even with every entry taken as independent, which spares the search. */
	if (fabs(change_points(change)) / 100 <= needed ||
	    noise_sure_difference(before, after, evidence) <= needed)
		return false;
	if (change->kind == CHANGE_FUNCTION)
		return true;

	before.repeats = repeats_of(comparison, candidate, BEFORE);
	after.repeats = repeats_of(comparison, candidate, AFTER);
	return noise_sure_difference(before, after, evidence) > needed;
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
		       ?: compare_numbers(a->place.offset, b->place.offset);
}

/* The candidates of a function are together, and a branch's count follows its direction. */
static void keep_real_changes(struct comparison *comparison, struct diff *diff)
{
	const struct candidate *last_function = NULL, *last_turn = NULL;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct candidate *candidate = &comparison->candidates[i];
		const struct change *change = &candidate->change;
		bool follows_turn =
			last_turn && last_turn->change.place.place == change->place.place;
		bool follows_function =
			last_function && last_function->function == candidate->function &&
			(change_points(&last_function->change) > 0) == (change_points(change) > 0);

		if ((change->kind == CHANGE_FREQUENCY && (follows_turn || follows_function)) ||
		    !is_real(comparison, candidate))
			continue;
		last_function = change->kind == CHANGE_FUNCTION ? candidate : last_function;
		last_turn = change->kind == CHANGE_DIRECTION ? candidate : last_turn;
		*APPEND(diff->changes, diff->count) = *change;
	}
	sort_array(diff->changes, diff->count, sizeof(*diff->changes), compare_changes);
}

static bool reports_mispredictions(const struct books *books)
{
	return books->count[COUNT_MISPREDICTED] || books->count[COUNT_PREDICTED];
}

static void note(struct diff *diff, const char *text)
{
	*APPEND(diff->notes, diff->note_count) = text;
}

static void judge_recipes(struct comparison *comparison, struct diff *diff)
{
	const struct recipe *a = &diff->profiles[BEFORE]->window.recipe;
	const struct recipe *b = &diff->profiles[AFTER]->window.recipe;
	const struct books *before = &comparison->totals[BEFORE],
			   *after = &comparison->totals[AFTER];

	comparison->both_have_branches =
		before->count[COUNT_BRANCHES] && after->count[COUNT_BRANCHES];
	comparison->alike_samples = same_text(a->event, b->event);
	comparison->alike_traces = comparison->alike_samples && a->depth == b->depth &&
				   a->predicted == b->predicted && same_text(a->filter, b->filter);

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

int diff_profiles(struct profile *before, struct profile *after, struct diff *result)
{
	__attribute__((cleanup(comparison_clear))) struct comparison comparison = {
		.totals = { profile_totals(before), profile_totals(after) },
	};
	struct diff diff = { .profiles = { before, after } };

	if (before->window.recipe.mode != after->window.recipe.mode)
		return fail(-EINVAL, "cannot compare entries of the mode %s with those of %s",
			    mode_names[before->window.recipe.mode],
			    mode_names[after->window.recipe.mode]);

	judge_recipes(&comparison, &diff);
	comparison.sides = diff_sides_of((struct profile *[]){ before, after });
	FOR_EACH(const struct diff_function, function, &comparison.sides.functions)
		compare_function(&comparison, function);
	keep_real_changes(&comparison, &diff);

	diff.comparisons = comparison.count;
	if (comparison.both_have_branches)
		diff.unmatched =
			comparison.totals[AFTER].count[COUNT_BRANCHES] -
			least(comparison.compared, comparison.totals[AFTER].count[COUNT_BRANCHES]);
	*result = diff;
	return 0;
}

void diff_clear(struct diff *diff)
{
	free(diff->changes);
	free(diff->notes);
	*diff = (struct diff){ 0 };
}
