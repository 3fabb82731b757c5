/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/verify/checks.h"

#include <math.h>

#include "lib/base/text.h"

/*
 * The shares of wrong results that sound hardware may give. Real recordings have no impossible
 * range in 140,000, but another event's interrupt can freeze the record while the program runs on.
 */
#define EDGE_TOLERANCE 0.002
#define RANGE_TOLERANCE 0.005
#define STACK_TOLERANCE 0.01
#define CALLER_TOLERANCE 0.05

/* In real recordings, up to 37% of samples have an address that is later than their record. */
#define SKID_TOLERANCE 0.5

/* A PMU's samples favour slow code, and a predictor may lean to one outcome. */
#define TAKEN_SHARE_TOLERANCE 0.1
#define RANDOM_MISS_TOLERANCE 0.25
#define PREDICTABLE_MISS_TOLERANCE 0.05

#define STANDARD_DEVIATIONS 5

const char *const verdict_names[] = {
	[VERDICT_NOT_CHECKED] = "not checked",
	[VERDICT_RIGHT] = "right",
	[VERDICT_UNDECIDED] = "UNDECIDED",
	[VERDICT_WRONG] = "WRONG",
};

static PRINTF(2, 3) void note(struct check *check, const char *format, ...)
{
	size_t used = strlen(check->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(check->text + used, sizeof(check->text) - used, format, arguments);
	va_end(arguments);
}

static enum verdict because(struct check *check, enum verdict verdict, const char *reason)
{
	note(check, "%s%s", *check->text ? "; " : "", reason);
	return verdict;
}

static double share(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/*
 * Whether a share is higher than chance could make it if its true value were the tolerance. The
 * entries of one sample go wrong together, so only samples count as independent.
 */
static bool exceeds(double observed, double tolerance, uint64_t samples)
{
	double variance = tolerance * (1 - tolerance) / (double)max(samples, 1);

	return observed > tolerance + STANDARD_DEVIATIONS * sqrt(variance);
}

static bool is_far_from_half(double observed, double tolerance, uint64_t samples)
{
	return exceeds(fmax(observed, 1 - observed), 0.5 + tolerance, samples);
}

static uint64_t true_edges(const struct tally *tally)
{
	return tally->edges - tally->false_edges;
}

static double taken_share(const struct tally *tally)
{
	uint64_t taken = tally->by_edge[KNOWN_RANDOM_TAKEN].count;

	return share(taken, taken + tally->by_edge[KNOWN_RANDOM_NOT_TAKEN].count);
}

/* Counts the program's edges that are absent, and those that the source should not give. */
static void count_misfits(const struct evidence *evidence, unsigned int *absent, uint64_t *surplus)
{
	const struct known_truth *truth = &evidence->truth;

	FOR_EACH_KNOWN(edge, truth) {
		uint64_t count = evidence->tally.by_edge[edge - truth->edges].count;

		if (evidence->config.mode == MODE_CALL_STACK &&
		    edge->range_callers.count <= edge->callers.count)
			*surplus += count;
		else
			*absent += !count && known_find(truth, edge->from, edge->to) == edge;
	}
}

static enum verdict check_history(const struct evidence *evidence, struct check *check)
{
	const struct tally *tally = &evidence->tally;
	double length = share(tally->counters.count[COUNT_ENTRIES], tally->user_samples);
	double taken = taken_share(tally);

	note(check, "; the random branch is taken %.0f%% of the time", 100 * taken);
	if (is_far_from_half(taken, TAKEN_SHARE_TOLERANCE, tally->user_samples))
		return because(check, VERDICT_WRONG, "it should be 50%");

	/* A probe's own branches take an unknown part of a snapshot. */
	if (evidence->config.mode == MODE_HISTORY && 2 * length < evidence->config.depth)
		return because(check, VERDICT_WRONG,
			       "entries are missing: the records are less than half full");
	return VERDICT_RIGHT;
}

static enum verdict check_edges(const struct evidence *evidence, struct check *check)
{
	const struct tally *tally = &evidence->tally;
	uint64_t false_edges = tally->false_edges;
	unsigned int absent = 0;

	if (!tally->edges)
		return because(check, VERDICT_WRONG,
			       "the records have no branch of user space; try record --user");

	count_misfits(evidence, &absent, &false_edges);
	note(check, "%s of %s false", GROUPED(false_edges), GROUPED(tally->edges));
	if (exceeds(share(false_edges, tally->edges), EDGE_TOLERANCE, tally->user_samples)) {
		AUTO_FREE char *from = known_describe(tally->false_from);
		AUTO_FREE char *to = known_describe(tally->false_to);

		if (!tally->false_edges)
			return because(check, VERDICT_WRONG, "call stacks have other branches");
		note(check, "; the program does not take these, such as %s to %s", from, to);
		return VERDICT_WRONG;
	}
	if (absent) {
		note(check, "; entries are missing: %u of the program's edges never came", absent);
		return VERDICT_WRONG;
	}

	if (tally->typed)
		note(check, ", %s of a wrong type", GROUPED(tally->mistyped));
	if (exceeds(share(tally->mistyped, tally->typed), EDGE_TOLERANCE, tally->user_samples))
		return because(check, VERDICT_WRONG, "the branch types are wrong");
	return evidence->config.mode == MODE_CALL_STACK ? VERDICT_RIGHT
							: check_history(evidence, check);
}

/*
 * The drain rejects a range that runs backward, and counts those of the kernel with them. So they
 * are found from the edges that lack a range, as only a sample's newest one should, and one beside
 * each dropped entry.
 */
static uint64_t backward_ranges(const struct tally *tally)
{
	const struct counters *counters = &tally->counters;
	uint64_t explained = counters->count[COUNT_SAMPLES] + counters->count[COUNT_ENTRIES] -
			     counters->count[COUNT_BRANCHES];

	return min(tally->without_range - min(tally->without_range, explained),
		   counters->count[COUNT_RANGES_REJECTED]);
}

static enum verdict check_ranges(const struct evidence *evidence, struct check *check)
{
	const struct tally *tally = &evidence->tally;
	uint64_t reversed = tally->ranges[RANGE_REVERSED], skipping = tally->ranges[RANGE_SKIPS];
	uint64_t wrong = reversed + skipping + backward_ranges(tally);
	uint64_t all = wrong + tally->ranges[RANGE_RIGHT];

	if (evidence->config.mode == MODE_CALL_STACK)
		return because(check, VERDICT_NOT_CHECKED, "a call stack has only calls");

	note(check, "%s of %s false", GROUPED(wrong), GROUPED(all));
	if (exceeds(share(wrong, all), RANGE_TOLERANCE, tally->user_samples))
		return because(check, VERDICT_WRONG,
			       reversed > skipping ? "the entries are in reversed order"
						   : "entries are missing between others");
	if (all < VERIFY_MIN_SAMPLES)
		return because(check, VERDICT_UNDECIDED, "too few");
	return VERDICT_RIGHT;
}

static enum verdict check_stacks(const struct evidence *evidence, struct check *check)
{
	const struct tally *tally = &evidence->tally;
	bool skids = evidence->rules.call_sites || evidence->rules.link_register;
	uint64_t wrong = tally->false_stacks + (skids ? 0 : tally->misplaced_stacks);

	note(check, "%s of %s false", GROUPED(wrong), GROUPED(tally->stacks));
	if (skids)
		note(check, ", %s skidded", GROUPED(tally->misplaced_stacks));
	if (tally->inexact_stacks)
		note(check, ", %s %s", GROUPED(tally->inexact_stacks),
		     evidence->rules.link_register ? "with the link register as an extra frame"
						   : "without their innermost caller");
	if (tally->cut_stacks)
		note(check, "; %s more were marked as cut", GROUPED(tally->cut_stacks));

	if (exceeds(share(wrong, tally->stacks), STACK_TOLERANCE, tally->stacks) ||
	    exceeds(share(tally->misplaced_stacks, tally->stacks), SKID_TOLERANCE, tally->stacks))
		return because(check, VERDICT_WRONG, "their frames are not the program's calls");
	if (tally->stacks < VERIFY_MIN_SAMPLES)
		return because(check, VERDICT_UNDECIDED, "too few are whole");
	return VERDICT_RIGHT;
}

/*
 * A sample that is marked as approximate or as cut promises no callers. A repeated call or return
 * cannot be told from a recursive one, and shifts the callers of its sample.
 */
static enum verdict check_callers(const struct evidence *evidence, struct check *check)
{
	const struct tally *tally = &evidence->tally;
	uint64_t approximate = tally->counters.count[COUNT_APPROXIMATE];
	double excused = share(approximate + tally->cut_stacks + tally->repeated_calls,
			       tally->counters.count[COUNT_SAMPLES]);

	if (!tally->typed && evidence->config.mode != MODE_CALL_STACK)
		return because(check, VERDICT_NOT_CHECKED,
			       "without branch types, they are marked as approximate");

	note(check, "%s of %s false", GROUPED(tally->wrong_callers), GROUPED(true_edges(tally)));
	if (approximate)
		note(check, "; %s samples were marked as approximate", GROUPED(approximate));
	if (tally->repeated_calls)
		note(check, "; %s samples repeat a call or a return",
		     GROUPED(tally->repeated_calls));
	if (exceeds(share(tally->wrong_callers, true_edges(tally)) - excused, CALLER_TOLERANCE,
		    tally->user_samples))
		return because(check, VERDICT_WRONG, "branches are counted under other callers");
	if (excused > SKID_TOLERANCE)
		return because(check, VERDICT_NOT_CHECKED, "too few samples promise their callers");
	return VERDICT_RIGHT;
}

static uint64_t flagged(const struct edge_tally *edge)
{
	return edge->mispredicted + edge->predicted;
}

/*
 * A CPU that calls every branch predicted is wrong, since none can predict the random one, and
 * reports would show a rate of 0 for it. An emulator predicts nothing, so it has no true rate.
 */
static enum verdict check_mispredictions(const struct evidence *evidence, struct check *check)
{
	const struct tally *tally = &evidence->tally;
	const struct edge_tally *random = &tally->by_edge[KNOWN_RANDOM_TAKEN];
	double rate = share(random->mispredicted, flagged(random)), worst = 0;
	bool too_high = false;

	if (evidence->config.mode == MODE_CALL_STACK)
		return because(check, VERDICT_NOT_CHECKED, "a call stack has only calls");
	if (evidence->config.looks_ahead)
		return because(check, VERDICT_NOT_CHECKED, "look-ahead has none");
	if (!tally->counters.count[COUNT_MISPREDICTED] && !tally->counters.count[COUNT_PREDICTED])
		return because(check, VERDICT_NOT_CHECKED, "the hardware does not report them");
	if (evidence->emulated && !tally->counters.count[COUNT_MISPREDICTED])
		return because(check, VERDICT_NOT_CHECKED,
			       "this CPU is emulated, so it has no predictor, and calls every "
			       "branch predicted");
	if (flagged(random) < VERIFY_MIN_SAMPLES / 2)
		return because(check, VERDICT_UNDECIDED, "the random branch came too seldom");

	FOR_EACH_KNOWN(edge, &evidence->truth) {
		const struct edge_tally *own = &tally->by_edge[edge - evidence->truth.edges];
		double missed = share(own->mispredicted, flagged(own));

		if (!known_is_predictable(edge))
			continue;
		worst = fmax(worst, missed);
		too_high |= exceeds(missed, PREDICTABLE_MISS_TOLERANCE,
				    min(flagged(own), tally->user_samples));
	}

	note(check, "%.1f%% for the random branch, at most %.1f%% for a predictable one",
	     100 * rate, 100 * worst);
	if (too_high || is_far_from_half(rate, RANDOM_MISS_TOLERANCE,
					 min(flagged(random), tally->user_samples)))
		return because(check, VERDICT_WRONG, "the flags should give about 50% and 0%");
	return VERDICT_RIGHT;
}

static const struct {
	const char *name;
	enum verdict (*run)(const struct evidence *evidence, struct check *check);
} all_checks[CHECK_COUNT] = {
	{ "stacks", check_stacks },
	{ "edges", check_edges },
	{ "ranges", check_ranges },
	{ "callers", check_callers },
	{ "mispredictions", check_mispredictions },
};

static enum verdict run_check(const struct evidence *evidence, size_t index, struct check *check)
{
	bool of_branches = all_checks[index].run != check_stacks;

	if (of_branches && !evidence->has_branches)
		return because(check, VERDICT_NOT_CHECKED, "this source has no branches");
	if (evidence->tally.user_samples < VERIFY_MIN_SAMPLES) {
		note(check, "too few samples; it takes %d in user space", VERIFY_MIN_SAMPLES);
		return VERDICT_UNDECIDED;
	}
	if (of_branches && all_checks[index].run != check_edges && !true_edges(&evidence->tally))
		return because(check, VERDICT_NOT_CHECKED, "no edge is right");
	return all_checks[index].run(evidence, check);
}

enum verdict checks_run(const struct evidence *evidence, struct check checks[CHECK_COUNT])
{
	enum verdict worst = VERDICT_NOT_CHECKED;

	for (size_t i = 0; i < CHECK_COUNT; i++) {
		checks[i] = (struct check){ all_checks[i].name };
		checks[i].verdict = run_check(evidence, i, &checks[i]);
		worst = max(worst, checks[i].verdict);
	}
	return worst;
}
