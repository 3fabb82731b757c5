/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/diff.h"

#include "lib/diff/clusters.h"
#include "lib/diff/diff_candidates.h"
#include "lib/diff/noise.h"
#include "lib/diff/repeats.h"
#include "lib/profile/whole_traces.h"

/*
 * Two runs of one program really differ: other work on the machine shifts its time, and with that
 * the places where traces start. Enough samples would prove any such drift, so a change must be
 * sure to exceed these minimums. Those for growth are fractions of the figure itself.
 */
#define MIN_TURN 0.03
#define MIN_TURN_OF_UNLIKE_TRACES 0.10
#define MIN_MISPREDICTIONS 0.02
#define MIN_ESTIMATE 0.03
#define MIN_ESTIMATE_GROWTH 0.25
#define MIN_FUNCTION_GROWTH 0.20
#define MIN_FREQUENCY_GROWTH 0.50
#define MIN_SHARE 0.002

/* A branch's runs must be in this many whole traces for those to say anything about it. */
#define TRACES_TO_JUDGE 5

/* With this many, their mix of directions is trusted, though only up to a fourfold gain. */
#define TRACES_TO_TRUST 16
#define MIN_DISAGREEMENT 0.25

/* Estimates from fewer traces read higher, so one side may have only this many times the other's.
 */
#define MAX_TRACE_RATIO 4

/* What is needed to estimate the sampling noise of one side. */
struct side_noise {
	const struct profile *profile;
	double weight;           /* the samples that one independent observation stands for */
	double dispersion;       /* see weights_dispersion */
	struct dict clusters;    /* for the site of each candidate */
	struct repeats *repeats; /* made when first needed */
};

static double min_change(const struct comparison *comparison, const struct change *change)
{
	double a = change->figures[BEFORE].value, b = change->figures[AFTER].value;
	double room = fmin(a * (1 - a), b * (1 - b));

	switch (change->kind) {
	case CHANGE_DIRECTION:
		return comparison->alike_traces ? MIN_TURN : MIN_TURN_OF_UNLIKE_TRACES;
	case CHANGE_MISPREDICTIONS:
		return comparison->alike_traces ? MIN_MISPREDICTIONS : MIN_TURN_OF_UNLIKE_TRACES;
	case CHANGE_ESTIMATE:
		return (comparison->alike_traces ? MIN_ESTIMATE : MIN_TURN_OF_UNLIKE_TRACES) +
		       MIN_ESTIMATE_GROWTH * fmin(a, b);
	case CHANGE_FUNCTION:
		return MIN_SHARE + MIN_FUNCTION_GROWTH * room;
	default:
		return MIN_SHARE + MIN_FREQUENCY_GROWTH * room;
	}
}

/* Gives NULL if too few of the side's whole traces ran the branch. */
static const struct cluster *cluster_of(const struct side_noise *noise,
					const struct candidate *candidate, enum side side)
{
	const struct cluster *cluster = dict_get(&noise[side].clusters, &candidate->sites[side]);

	return cluster && cluster->traces >= TRACES_TO_JUDGE ? cluster : NULL;
}

/*
 * Samples are independent, but the entries within one are not: a trace can hold a loop's branch 128
 * times, all going the same way. This gives how many count as one. Whole traces show that, and
 * without them the code's shortest cycle bounds it.
 */
static double repeats_of(struct side_noise *noise, const struct candidate *candidate,
			 enum side side)
{
	/* If this side never ran the branch, use the other side's repeats. */
	enum side mapper = candidate->has_site[side] ? side : !side;
	const struct cluster *cluster = cluster_of(noise, candidate, mapper);

	if (cluster)
		return cluster_repeats(cluster);
	if (!noise[mapper].repeats)
		noise[mapper].repeats = repeats_new(noise[mapper].profile);
	return repeats_at(noise[mapper].repeats, &candidate->sites[mapper]) *
	       noise[side].dispersion;
}

/* Traces that each have the same mix of directions say more than if each went one way. */
static double disagreement_of(const struct side_noise *noise, const struct candidate *candidate)
{
	double most = MIN_DISAGREEMENT;
	bool trusted = false;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct cluster *cluster = cluster_of(noise, candidate, side);

		if (!cluster)
			return 1;
		most = fmax(most, cluster_disagreement(cluster));
		trusted |= cluster->taken > 0 && cluster->taken < cluster->weight &&
			   cluster_traces(cluster) >= TRACES_TO_TRUST;
	}
	return trusted ? fmin(most, 1) : 1;
}

static double sure_change_of_counts(struct side_noise *noise, const struct candidate *candidate,
				    double evidence, double needed)
{
	/* Heavy code is seldom sampled, so a side that saw little of it may just have missed it. */
	double heaviness = fmax(candidate->heaviness[BEFORE], candidate->heaviness[AFTER]);
	double sure, likeness;
	const struct fraction *figures = candidate->change.figures;
	struct observation seen[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++)
		seen[side] = (struct observation){
			figures[side].value,
			(double)figures[side].whole / (noise[side].weight * fmax(heaviness, 1)),
		};

	/* Skip the search for repeats if the change fails even with independent entries. */
	sure = sure_difference(seen[BEFORE], seen[AFTER], evidence);
	if (sure <= needed || candidate->change.kind == CHANGE_FUNCTION)
		return sure;

	likeness =
		candidate->change.kind == CHANGE_DIRECTION ? disagreement_of(noise, candidate) : 1;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		seen[side].size /= fmax(likeness * repeats_of(noise, candidate, side), 1);
	return sure_difference(seen[BEFORE], seen[AFTER], evidence);
}

/*
 * A few traces can all fall in a phase in which the branch is easy, and then agree perfectly. If
 * nothing changed, traces vary as much on both sides, so the side where they vary more speaks for
 * both.
 */
static double sure_change_of_estimates(const struct comparison *comparison,
				       const struct side_noise *noise,
				       const struct candidate *candidate, double evidence)
{
	double variance_of_trace = 0, inverse_traces = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const struct cluster *cluster = cluster_of(noise, candidate, side);
		const struct estimated_branch *estimate =
			estimates_at(comparison->estimates[side], &candidate->sites[side]);
		double traces;

		if (!cluster)
			return 0;
		traces = cluster_traces(cluster);
		inverse_traces += 1 / traces;
		if (estimate)
			variance_of_trace =
				fmax(variance_of_trace, pow(estimate->uncertainty, 2) * traces);
	}
	return fabs(change_points(&candidate->change)) / 100 -
	       sqrt(2 * evidence * variance_of_trace * inverse_traces);
}

static bool is_real(const struct comparison *comparison, struct side_noise *noise,
		    const struct candidate *candidate)
{
	const struct change *change = &candidate->change;
	double evidence = evidence_needed(comparison->count);
	double needed = min_change(comparison, change);

	if (fabs(change_points(change)) / 100 <= needed)
		return false;
	if (change->kind == CHANGE_ESTIMATE)
		return sure_change_of_estimates(comparison, noise, candidate, evidence) > needed;
	return sure_change_of_counts(noise, candidate, evidence, needed) > needed;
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
	*APPEND(diff->notes, diff->note_count) = xstrdup(text);
}

static char *why_not_estimated(const struct comparison *comparison, enum side side)
{
	AUTO_FREE char *why = estimates_why_unknown(comparison->estimates[side]);

	return xasprintf("Mispredictions are not compared. On the %s side, %s.",
			 side == BEFORE ? "first" : "second", why);
}

static void note_mispredictions(const struct comparison *comparison, struct diff *diff)
{
	bool reported[SIDE_COUNT], estimated[SIDE_COUNT], looked_ahead = true;
	uint32_t fewest = UINT32_MAX;
	AUTO_FREE char *shortage = NULL;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		reported[side] = reports_mispredictions(&comparison->totals[side]);
		estimated[side] = estimates_are_known(comparison->estimates[side]);
		looked_ahead &= diff->profiles[side]->window.sampling_config.looks_ahead;
		fewest = min(fewest, comparison->estimates[side]->index.traces.count);
	}

	if (estimated[BEFORE] && estimated[AFTER] && fewest < ESTIMATES_WANT_TRACES)
		shortage = xasprintf("One side has only %" PRIu32 " traces, which show a change of "
				     "prediction only in the hottest branches.",
				     fewest);
	else if (looked_ahead && !(estimated[BEFORE] && estimated[AFTER]))
		shortage = why_not_estimated(comparison, estimated[BEFORE] ? AFTER : BEFORE);
	else if (!looked_ahead && !(reported[BEFORE] && reported[AFTER]))
		note(diff, "Mispredictions are not compared, as not both sources report them.");
	if (shortage)
		note(diff, shortage);
}

static void compare_configs(struct comparison *comparison, struct diff *diff)
{
	const struct sampling_config *a = &diff->profiles[BEFORE]->window.sampling_config;
	const struct sampling_config *b = &diff->profiles[AFTER]->window.sampling_config;
	const struct counters *before = &comparison->totals[BEFORE],
			      *after = &comparison->totals[AFTER];
	bool weighed[] = { diff->profiles[BEFORE]->weight_unit,
			   diff->profiles[AFTER]->weight_unit };

	comparison->both_have_branches =
		before->count[COUNT_BRANCHES] && after->count[COUNT_BRANCHES];
	comparison->weighed = weighed[BEFORE] && weighed[AFTER];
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
	note_mispredictions(comparison, diff);
}

static uint64_t count_traces(const struct profile *profile)
{
	uint64_t count = 0;

	FOR_EACH(const struct process, process, &profile->processes)
		count += process->traces.count;
	return count;
}

static void index_sides(struct comparison *comparison, struct profile *const sums[SIDE_COUNT])
{
	uint64_t fewest = min(count_traces(sums[BEFORE]), count_traces(sums[AFTER]));

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (fewest >= ESTIMATES_NEED_TRACES)
			whole_traces_bound(sums[side], (double)(MAX_TRACE_RATIO * fewest));
		comparison->estimates[side] = estimates_new(sums[side]);
		comparison->totals[side] = profile_totals(sums[side]);
		FOR_EACH(const struct process, process, &sums[side]->processes)
			comparison->weights[side] +=
				process_weight(process, sums[side]->weight_unit);
	}
	comparison->sides = diff_sides_of(sums);
}

static struct side_noise noise_of(const struct comparison *comparison,
				  const struct selection *selection, enum side side)
{
	const struct trace_index *traces = &comparison->estimates[side]->index;
	struct side_noise noise = {
		.profile = selection->sum,
		.weight = samples_per_observation(selection),
		.dispersion = comparison->weighed ? weights_dispersion(traces) : 1,
		.clusters = DICT_OF(struct cluster),
	};

	for (size_t i = 0; i < comparison->count && traces->traces.count; i++)
		if (comparison->candidates[i].has_site[side])
			dict_add(&noise.clusters, &comparison->candidates[i].sites[side]);
	clusters_measure(&noise.clusters, traces);
	return noise;
}

static void find_changes(struct comparison *comparison,
			 struct selection *const selections[SIDE_COUNT], struct diff *diff)
{
	struct side_noise noise[SIDE_COUNT];

	diff_find_candidates(comparison);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		noise[side] = noise_of(comparison, selections[side], side);
	keep_real_changes(comparison, noise, diff);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		dict_clear(&noise[side].clusters);
		repeats_free(noise[side].repeats);
	}
}

int diff_profiles(struct selection *const selections[SIDE_COUNT], const struct time_scale *scale,
		  struct diff *result)
{
	const struct selection *before = selections[BEFORE], *after = selections[AFTER];
	struct profile *const sums[SIDE_COUNT] = { before->sum, after->sum };
	enum mode modes[] = { before->sum->window.sampling_config.mode,
			      after->sum->window.sampling_config.mode };
	struct comparison comparison = { 0 };
	struct diff diff = { .profiles = { before->sum, after->sum },
			     .samples_taken = { before->samples_taken, after->samples_taken } };
	uint64_t branches;

	if (modes[BEFORE] != modes[AFTER])
		return fail(-EINVAL, "cannot compare entries of the mode %s with those of %s",
			    mode_names[modes[BEFORE]], mode_names[modes[AFTER]]);

	index_sides(&comparison, sums);
	compare_configs(&comparison, &diff);
	find_changes(&comparison, selections, &diff);
	diff.time = compare_cpu_time(selections, &comparison.sides, scale,
				     evidence_needed(comparison.count));
	if (diff.time.why_not)
		note(&diff, diff.time.why_not);
	else if (!streq(before->sum->window.sampling_config.cpu_model,
			after->sum->window.sampling_config.cpu_model))
		note(&diff, "The sides ran on different models of CPU, which changes their times.");

	diff.comparisons = comparison.count;
	branches = comparison.totals[AFTER].count[COUNT_BRANCHES];
	if (comparison.both_have_branches)
		diff.unmatched = branches - min(comparison.compared, branches);
	*result = diff;

	diff_sides_clear(&comparison.sides);
	free(comparison.candidates);
	estimates_free(comparison.estimates[BEFORE]);
	estimates_free(comparison.estimates[AFTER]);
	return 0;
}

void diff_clear(struct diff *diff)
{
	free(diff->changes);
	free(diff->time.functions);
	for (size_t i = 0; i < diff->note_count; i++)
		free(diff->notes[i]);
	free(diff->notes);
	*diff = (struct diff){ 0 };
}
