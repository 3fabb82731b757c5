/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/diff_candidates.h"

/* Gives 1 if the part is empty. */
static double heaviness_of(struct fraction fraction)
{
	return fraction.part ? fraction.value * (double)fraction.whole / (double)fraction.part : 1;
}

static struct fraction complement_of(struct fraction fraction)
{
	return (struct fraction){ fraction.whole - fraction.part, fraction.whole,
				  1 - fraction.value };
}

static void propose(struct comparison *comparison, struct candidate candidate,
		    enum change_kind kind, struct fraction before, struct fraction after)
{
	struct change *change = &candidate.change;
	bool is_rate = kind < CHANGE_FUNCTION;

	if (!before.whole || !after.whole || before.part > before.whole || after.part > after.whole)
		return;

	change->kind = kind;
	change->figures[BEFORE] = before;
	change->figures[AFTER] = after;
	change->impact = fabs(change_points(change)) / 100;
	if (is_rate)
		change->impact *=
			fraction_of(after.whole, comparison->totals[AFTER].count[COUNT_BRANCHES])
				.value;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		candidate.heaviness[side] = heaviness_of(change->figures[side]);
		if (kind == CHANGE_DIRECTION)
			candidate.heaviness[side] =
				fmax(candidate.heaviness[side],
				     heaviness_of(complement_of(change->figures[side])));
	}
	*APPEND(comparison->candidates, comparison->count) = candidate;
}

static bool may_be_conditional(const struct diff_branch *branch)
{
	return branch->type == BRANCH_UNKNOWN || branch->type == BRANCH_CONDITIONAL ||
	       branch->type == BRANCH_CONDITIONAL_CALL || branch->type == BRANCH_CONDITIONAL_RETURN;
}

static struct fraction taken_of(const struct comparison *comparison,
				const struct diff_branch *branch)
{
	struct fraction taken =
		fraction_of(branch->outcomes.taken, outcomes_total(branch->outcomes));

	if (comparison->weighed)
		taken.value = outcomes_taken_rate(branch->outcomes);
	return taken;
}

static struct fraction mispredicted_of(const struct diff_branch *branch)
{
	return fraction_of(branch->counts.mispredicted,
			   branch->counts.mispredicted + branch->counts.predicted);
}

static struct fraction share_of(const struct comparison *comparison, enum side side,
				const struct diff_branch *branch)
{
	struct fraction share =
		fraction_of(branch->counts.count, comparison->totals[side].count[COUNT_BRANCHES]);

	if (comparison->weighed)
		share.value = fraction_of(branch->counts.weight, comparison->weights[side]).value;
	return share;
}

/* A branch that one side's traces passed and never took has no estimate there, and no misses. */
static void propose_estimates(struct comparison *comparison, struct candidate candidate,
			      const struct diff_branch *before, const struct diff_branch *after)
{
	const struct diff_branch *branches[SIDE_COUNT] = { before, after };
	struct fraction rates[SIDE_COUNT];
	bool any = false;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct estimated_branch *estimate;

		if (!estimates_are_known(comparison->estimates[side]))
			return;
		estimate = estimates_at(comparison->estimates[side], &branches[side]->site);
		rates[side] = (struct fraction){ 0, outcomes_total(branches[side]->outcomes),
						 estimate ? estimate->rate : 0 };
		any |= estimate && !estimate->thin;
	}
	if (any)
		propose(comparison, candidate, CHANGE_ESTIMATE, rates[BEFORE], rates[AFTER]);
}

/* Whether an inverted condition would explain most of the difference. */
static bool look_inverted(struct fraction before, struct fraction after)
{
	double a = before.value, b = after.value;

	return before.whole && after.whole && fabs(1 - a - b) < fabs(a - b) / 2;
}

/*
 * One of the two branches may never have been taken. `whole` is false if the function has several
 * copies, as the counts of one copy cannot then be compared.
 */
static void compare_branches(struct comparison *comparison, const struct diff_function *function,
			     const struct diff_branch *before, const struct diff_branch *after,
			     bool whole)
{
	const struct diff_branch *seen = after->counts.count ? after : before;
	struct fraction earlier = taken_of(comparison, before), later = taken_of(comparison, after);
	struct candidate candidate = {
		.change = { .location = seen->from, .to = seen->to, .match = seen->match },
		.function = function,
		.sites = { before->site, after->site },
		.has_site = { before->counts.count || earlier.whole,
			      after->counts.count || later.whole },
	};
	enum change_kind kind = !candidate.has_site[BEFORE]  ? CHANGE_NEW
				: !candidate.has_site[AFTER] ? CHANGE_GONE
							     : CHANGE_FREQUENCY;

	propose_estimates(comparison, candidate, before, after);
	candidate.change.inverted =
		seen->may_be_inverted && may_be_conditional(seen) && look_inverted(earlier, later);
	if (candidate.change.inverted)
		earlier = complement_of(earlier);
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

/* Makes the partner of a branch in a body that is laid out alike, but never took it. */
static struct diff_branch untaken_in(const struct diff_side *side, const struct diff_body *body,
				     const struct diff_branch *branch)
{
	const struct symbol *symbol = body->hot->location.symbol;
	struct site site =
		site_moved(body->hot->key, (symbol ? symbol->offset : 0) + branch->key.offset);

	return (struct diff_branch){
		.site = site,
		.outcomes = coverage_at(&side->coverage, &site),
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
			else if (alike && bodies[!side])
				other = untaken_in(&comparison->sides.sides[!side], bodies[!side],
						   branch);

			compare_branches(comparison, function, side == BEFORE ? branch : &other,
					 side == AFTER ? branch : &other, whole);
			comparison->compared += side == AFTER ? branch->counts.count : 0;
		}
	}
}

/*
 * Finds the body to compare with. Static functions can share a name, and a history can hold several
 * builds, so there may be several.
 */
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
		.change = { .location = function->location, .pooled = function->pooled },
		.function = function,
	};

	if (comparison->alike_samples)
		propose(comparison, candidate, CHANGE_FUNCTION,
			fraction_of(function->samples[BEFORE],
				    comparison->totals[BEFORE].count[COUNT_SAMPLES]),
			fraction_of(function->samples[AFTER],
				    comparison->totals[AFTER].count[COUNT_SAMPLES]));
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

void diff_find_candidates(struct comparison *comparison)
{
	FOR_EACH(const struct diff_function, function, &comparison->sides.functions)
		compare_function(comparison, function);
}
