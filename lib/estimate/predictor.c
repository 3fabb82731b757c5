/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A simulated predictor would spend each short trace warming up. So each visit is instead predicted
 * from all the other visits of its branch that had the same context: the same last few taken
 * branches. Contexts of growing length each refine the guess of the one before, as TAGE's tables
 * do. The branch's rate is that of the length which misses least.
 */
#include "lib/estimate/predictor.h"

#include "lib/base/sort.h"

#include <math.h>

/* The lengths of context, in taken branches. */
static const uint8_t lengths[] = { 0, 1, 2, 4, 8, 16, 32, 64, 96 };
#define LEVELS LENGTH(lengths)

/* A shorter context's guess counts for this many visits in a longer one. */
#define PRIOR_VISITS 2

/*
 * About how many contexts a CPU can remember for one branch. Without this limit, random data that a
 * program goes through several times would be learnt by heart.
 */
#define CAPACITY 4096

/* These show each context that a CPU can remember many times, so more would teach little. */
#define PLENTY_OF_VISITS (16 * (size_t)CAPACITY)

/* Traces are dealt into this many batches, whose disagreement gives the uncertainty. */
#define BATCHES 16

#define AHEAD ((size_t)16) /* how many visits ahead memory is prefetched */

#define HASH_BASE 0x9e3779b97f4a7c15ULL

struct guess {
	uint32_t position; /* the visit's, here to save a miss of the cache */
	uint32_t outcome;
	float probability;
	uint16_t missed; /* a bit for each level; those not yet tried repeat the last that was */
};

struct predictor {
	const struct trace_index *index;
	uint64_t *paths;         /* by position: a polynomial hash of the edges before it */
	uint64_t powers[LEVELS]; /* HASH_BASE to the power of each length */
	uint32_t *counts;        /* by outcome; all 0 between uses */
};

/* The work on one branch. */
struct contest {
	struct predictor *predictor;
	const struct visit *visits;
	struct guess *guesses; /* one for each visit */
	size_t count;
	uint32_t outcomes; /* how many different ones the visits have */
	bool in_halves;    /* a visit learns only from every other trace */

	/* The visits whose guess a longer context may change: context, visit and outcome. */
	struct sort_item *open;
	size_t open_count, open_misses;
};

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 31) * HASH_BASE;
	return (value ^ value >> 29) * HASH_BASE;
}

struct predictor *predictor_new(const struct trace_index *index)
{
	struct predictor *predictor = NEW(struct predictor);

	predictor->index = index;
	predictor->counts = allocate(index->edges.count + 1, sizeof(uint32_t));
	predictor->paths = allocate(position_of(index->traces.count, 0), sizeof(uint64_t));
	for (uint32_t number = 0; number < index->traces.count; number++) {
		const struct indexed_trace *trace = trace_index_trace(index, number);
		uint64_t *paths = &predictor->paths[position_of(number, 0)];

		for (uint32_t age = 1; age < trace->length; age++)
			paths[age] = paths[age - 1] * HASH_BASE + mix(trace->edges[age - 1] + 1);
	}
	for (size_t level = 0; level < LEVELS; level++) {
		predictor->powers[level] = 1;
		for (size_t i = 0; i < lengths[level]; i++)
			predictor->powers[level] *= HASH_BASE;
	}
	return predictor;
}

void predictor_free(struct predictor *predictor)
{
	if (!predictor)
		return;

	free(predictor->paths);
	free(predictor->counts);
	free(predictor);
}

static bool was_missed(const struct contest *contest, const struct sort_item *item)
{
	return contest->guesses[item->row].outcome != item->owner;
}

/* Sorting scatters the visits, so their guesses and then their paths are fetched ahead. */
static void prefetch_visits(const struct contest *contest, size_t next)
{
	const struct sort_item *open = contest->open + next;

	if (next + 2 * AHEAD >= contest->open_count)
		return;
	__builtin_prefetch(&contest->guesses[open[2 * AHEAD].row]);
	__builtin_prefetch(&contest->predictor->paths[contest->guesses[open[AHEAD].row].position]);
}

/* Sorts the open visits by their contexts, and closes those whose trace began too late for one. */
static void group_by_context(struct contest *contest, size_t level)
{
	const struct predictor *predictor = contest->predictor;
	size_t kept = 0;

	contest->open_misses = 0;
	for (size_t i = 0; i < contest->open_count; i++) {
		struct sort_item item = contest->open[i];
		uint32_t position = contest->guesses[item.row].position;

		prefetch_visits(contest, i);
		if (position_age(position) < lengths[level])
			continue;
		contest->open_misses += was_missed(contest, &item);
		item.key = predictor->paths[position] -
			   predictor->paths[position - lengths[level]] * predictor->powers[level];
		item.key ^= contest->in_halves && position_trace(position) % 2 ? HASH_BASE : 0;
		contest->open[kept++] = item;
	}
	contest->open_count = kept;
	sort_items(contest->open, kept);
}

/*
 * Gives how many visits a context needs to be remembered. A CPU spends an entry on each miss, so
 * the rare contexts need as many entries as they have misses before each recurs.
 */
static size_t fewest_remembered(const struct contest *contest)
{
	size_t rare = 4 + 2 * contest->open_misses / CAPACITY;
	size_t rare_visits = 0, rare_misses = 0, recurrences = 0;

	for (size_t first = 0, end; first < contest->open_count; first = end) {
		end = sort_run_end(contest->open, first, contest->open_count);
		if (end - first > rare)
			continue;
		rare_visits += end - first;
		recurrences += (end - first) * (end - first - 1);
		for (size_t i = first; i < end; i++)
			rare_misses += was_missed(contest, &contest->open[i]);
	}
	return rare_misses * rare_visits > CAPACITY * recurrences ? rare + 1 : 2;
}

/* A context's most frequent outcomes. Two of them may be a visit's own and its former guess. */
struct leaders {
	uint32_t outcomes[3];
	size_t count;
};

static void add_leader(struct leaders *leaders, const uint32_t *counts, uint32_t outcome)
{
	for (size_t i = 0; i < leaders->count; i++) {
		uint32_t other = leaders->outcomes[i];

		if (other == outcome)
			return;
		if (counts[outcome] > counts[other] ||
		    (counts[outcome] == counts[other] && outcome < other)) {
			leaders->outcomes[i] = outcome;
			outcome = other;
		}
	}
	if (leaders->count < LENGTH(leaders->outcomes))
		leaders->outcomes[leaders->count++] = outcome;
}

/* Refines a visit's guess by its context's other visits. No tie is broken by its own outcome. */
static void refine(struct guess *guess, const struct contest *contest,
		   const struct leaders *leaders, uint32_t own, size_t others)
{
	const uint32_t *counts = contest->predictor->counts;
	uint32_t former = guess->outcome;
	float prior = PRIOR_VISITS * (1 - guess->probability) / (float)(contest->outcomes - 1);
	float best = (float)(counts[former] - (former == own)) + PRIOR_VISITS * guess->probability;

	for (size_t i = 0; i < leaders->count; i++) {
		uint32_t rival = leaders->outcomes[i];
		float votes = (float)(counts[rival] - (rival == own)) + prior;

		if (rival == former || votes < best)
			continue;
		if (votes > best || (guess->outcome != former && rival < guess->outcome)) {
			best = votes;
			guess->outcome = rival;
		}
	}
	guess->probability = best / (float)(others + PRIOR_VISITS);
}

/* Predicts the visits of one context. Gives whether a longer context could change any guess. */
static bool predict_context(struct contest *contest, const struct sort_item *items, size_t count,
			    size_t level)
{
	uint32_t *counts = contest->predictor->counts;
	uint16_t onward = UINT16_MAX << level;
	struct leaders leaders = { 0 };
	bool any_missed = false;

	for (size_t i = 0; i < count; i++)
		counts[items[i].owner]++;
	for (size_t i = 0; i < count; i++)
		add_leader(&leaders, counts, items[i].owner);

	for (size_t i = 0; i < count; i++) {
		struct guess *guess = &contest->guesses[items[i].row];
		bool missed;

		if (items + i + AHEAD < contest->open + contest->open_count)
			__builtin_prefetch(&contest->guesses[items[i + AHEAD].row], 1);
		refine(guess, contest, &leaders, items[i].owner, count - 1);
		missed = was_missed(contest, &items[i]);
		guess->missed = missed ? guess->missed | onward : guess->missed & ~onward;
		any_missed |= missed;
	}
	for (size_t i = 0; i < count; i++)
		counts[items[i].owner] = 0;
	return any_missed || leaders.count > 1;
}

static uint32_t trace_of(const struct contest *contest, const struct sort_item *item)
{
	return position_trace(contest->guesses[item->row].position);
}

/* A CPU follows a program's phases, so a context's visits in the same trace have the last word. */
static void predict_locally(struct contest *contest, const struct sort_item *items, size_t count,
			    size_t level)
{
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint32_t trace = trace_of(contest, &items[first]);
		bool any_missed = false;

		while (end < count && trace_of(contest, &items[end]) == trace)
			any_missed |= was_missed(contest, &items[end++]);
		if (any_missed && end - first > 1)
			predict_context(contest, items + first, end - first, level);
	}
}

static void predict_level(struct contest *contest, size_t level)
{
	size_t kept = 0, fewest;

	group_by_context(contest, level);
	fewest = level ? fewest_remembered(contest) : 0;
	for (size_t first = 0, end; first < contest->open_count; first = end) {
		struct sort_item *items = contest->open + first;

		end = sort_run_end(contest->open, first, contest->open_count);
		if (end - first < fewest || !predict_context(contest, items, end - first, level))
			continue;
		if (level)
			predict_locally(contest, items, end - first, level);
		memmove(contest->open + kept, items, (end - first) * sizeof(*items));
		kept += end - first;
	}
	contest->open_count = kept;
}

/* The weights of some visits. */
struct tally {
	double all;
	double missed[LEVELS];        /* of those that have the level's context */
	double missed_before[LEVELS]; /* of the same visits, at the level before */
};

static void tally_add(struct tally *into, const struct tally *tally, double factor)
{
	into->all += factor * tally->all;
	for (size_t level = 0; level < LEVELS; level++) {
		into->missed[level] += factor * tally->missed[level];
		into->missed_before[level] += factor * tally->missed_before[level];
	}
}

/*
 * A trace that ended early has a large weight, as its few branches stand for a whole trace's. That
 * is right for counts, but would leave a rate to those visits that have the least context.
 */
static double scoring_weight(const struct indexed_trace *trace)
{
	return trace->weight * trace->length;
}

/* Gives the number of batches that have a visit. */
static size_t tally_batches(const struct contest *contest, struct tally *batches)
{
	uint32_t trace = NO_ROW;
	struct tally *batch = batches;
	size_t traces = 0;
	double weight = 0;

	for (size_t i = 0; i < contest->count; i++) {
		uint32_t position = contest->visits[i].position;
		unsigned int missed = contest->guesses[i].missed;

		if (position_trace(position) != trace) {
			trace = position_trace(position);
			weight =
				scoring_weight(trace_index_trace(contest->predictor->index, trace));
			batch = &batches[traces++ % BATCHES];
		}
		batch->all += weight;
		for (size_t level = 0;
		     missed && level < LEVELS && lengths[level] <= position_age(position);
		     level++) {
			batch->missed[level] += missed >> level & 1 ? weight : 0;
			batch->missed_before[level] += missed << 1 >> level & 1 ? weight : 0;
		}
	}
	return min(traces, BATCHES);
}

/*
 * Only visits late in a trace have a long context. What it gains on them is taken to hold for all.
 * One miss is added on both sides, so that a handful of visits cannot bring the rate to 0.
 */
static double least_rate(const struct tally *tally, double visit_weight)
{
	double rate = tally->missed[0] / tally->all, least = rate;

	for (size_t level = 1; level < LEVELS; level++) {
		rate *= (tally->missed[level] + visit_weight) /
			(tally->missed_before[level] + visit_weight);
		least = fmin(least, rate);
	}
	return least;
}

/* The uncertainty is the jackknife's standard error, since the visits of one trace are alike. */
static struct miss_rate rate_of(const struct contest *contest)
{
	struct tally batches[BATCHES] = { 0 }, total = { 0 };
	size_t count = tally_batches(contest, batches);
	double visit_weight, rate, squares = 0;

	for (size_t i = 0; i < count; i++)
		tally_add(&total, &batches[i], 1);
	visit_weight = total.all / (double)contest->count;
	rate = least_rate(&total, visit_weight);

	for (size_t left_out = 0; count > 1 && left_out < count; left_out++) {
		struct tally rest = { 0 };

		for (size_t i = 0; i < count; i++)
			tally_add(&rest, &batches[i], i != left_out);
		squares += pow(least_rate(&rest, visit_weight) - rate, 2);
	}
	/* Guessing at random does no worse, though leaving a visit out can. */
	return (struct miss_rate){ fmin(rate, 1 - 1.0 / contest->outcomes),
				   sqrt(squares * (double)(count - 1) / (double)count) };
}

/* Counts the different outcomes, and gives the lowest, which is the guess that all start from. */
static uint32_t survey_outcomes(struct contest *contest)
{
	uint32_t *counts = contest->predictor->counts, lowest = UINT32_MAX;

	for (size_t i = 0; i < contest->count; i++) {
		contest->outcomes += !counts[contest->visits[i].outcome]++;
		lowest = min(lowest, contest->visits[i].outcome);
	}
	for (size_t i = 0; i < contest->count; i++)
		counts[contest->visits[i].outcome] = 0;
	return lowest;
}

static struct miss_rate score(struct predictor *predictor, const struct visit *visits, size_t count,
			      bool in_halves)
{
	struct contest contest = { predictor, visits, .count = count, .in_halves = in_halves,
				   .open_count = count };
	uint32_t lowest = survey_outcomes(&contest);
	AUTO_FREE struct guess *guesses = NULL;
	AUTO_FREE struct sort_item *open = NULL;

	if (contest.outcomes < 2)
		return (struct miss_rate){ 0 };

	contest.guesses = guesses = allocate_unset(count, sizeof(*guesses));
	contest.open = open = allocate_unset(count, sizeof(*open));
	for (size_t i = 0; i < count; i++) {
		guesses[i] = (struct guess){ visits[i].position, lowest,
					     1.0F / (float)contest.outcomes };
		open[i] = (struct sort_item){ 0, i, visits[i].outcome };
	}
	for (size_t level = 0; level < LEVELS; level++)
		predict_level(&contest, level);
	return rate_of(&contest);
}

/*
 * A CPU learns from far more visits than the traces have. So the rate is lowered once more by as
 * much as the second half of the traces lowered it beyond chance, and that step counts as
 * uncertain. The uncertainty is never less than that of so many independent visits.
 */
struct miss_rate predictor_score(struct predictor *predictor, const struct visit *visits,
				 size_t count)
{
	struct miss_rate all = score(predictor, visits, count, false);
	bool may_learn = all.rate > 0 && count < PLENTY_OF_VISITS;
	double learnt =
		may_learn ? fmax(score(predictor, visits, count, true).rate - all.rate, 0) : 0;
	double one_miss = 1 / (double)count, smoothed = (all.rate + one_miss) / (1 + 2 * one_miss);
	double chance = sqrt(smoothed * (1 - smoothed) * one_miss);
	double beyond_chance = fmax(learnt - 2 * chance, 0);

	return (struct miss_rate){ all.rate * smoothed / (smoothed + beyond_chance),
				   hypot(fmax(all.uncertainty, chance), learnt) };
}
