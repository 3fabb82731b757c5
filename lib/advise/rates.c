/* SPDX-License-Identifier: BSD-2-Clause */
/* How often each branch is mispredicted, and what hardware says that this costs. */
#include <math.h>

#include "lib/advise/cost.h"

/* A branch that is mispredicted less often than this is not worth a finding. */
#define MIN_RATE 0.01

/* An estimate must be this many times its standard error. */
#define ERRORS_BEYOND_DOUBT 3

/* The penalty is measured only from this many pairs of a mispredicted and a predicted run. */
#define MIN_PENALTY_PAIRS THIN_BELOW

/*
 * Hardware records no branch that fell through, so it shows only the mispredictions of one outcome.
 * A predictor errs about as often toward either, as far as each occurs at all.
 */
static void add_measured(const struct cost_model *model, struct branch_cost *branch)
{
	const struct edge_counts *sum = &branch->departures.sum;
	double when_taken;

	branch->rate = (double)sum->mispredicted / (double)(sum->mispredicted + sum->predicted);
	when_taken = branch->rate * branch->taken;
	branch->mispredictions = when_taken + fmin(when_taken, branch->not_taken);
	branch->unpredictable = branch->rate >= MIN_RATE &&
				!code_index_is_thin(model->code_index, sum->mispredicted);
}

static void add_estimated(struct branch_cost *branch, const struct estimated_branch *estimate)
{
	if (!estimate || estimate->thin)
		return;
	branch->estimated = true;
	branch->rate = estimate->rate;
	branch->mispredictions = estimate->rate * (branch->taken + branch->not_taken);
	branch->unpredictable = estimate->rate >= MIN_RATE &&
				estimate->rate >= ERRORS_BEYOND_DOUBT * estimate->uncertainty;
}

void add_misprediction_rates(struct cost_model *model)
{
	const struct code_estimates *estimates = model->code_index->estimates;

	FOR_EACH(struct branch_cost, branch, &model->branches) {
		if (branch->departures.sum.mispredicted || branch->departures.sum.predicted)
			add_measured(model, branch);
		else if (estimates)
			add_estimated(branch, estimates_at(estimates->branches, &branch->site));
	}
}

/* One edge and the range after it, timed after a right prediction [0] and a wrong one [1]. */
struct timed_step {
	struct {
		uint32_t from, to, next_from;
	} key;
	double runs[2];
	double cycles[2];
};

static struct dict timed_steps(const struct process *process)
{
	struct dict steps = DICT_OF(struct timed_step);

	FOR_EACH(const struct step, step, &process->steps) {
		struct timed_step key = { .key = { step->key.from, step->key.to,
						   step->key.next_from } };
		uint32_t traits = step->key.traits, bucket = TRAIT_BUCKET(traits);
		bool wrong = traits & TRAIT_MISPREDICTED;
		struct timed_step *timed;

		if (!(wrong || traits & TRAIT_PREDICTED) || bucket == BUCKET_UNKNOWN ||
		    bucket == BUCKET_SATURATED)
			continue;
		timed = dict_put(&steps, &key.key);
		timed->runs[wrong] += (double)step->count;
		timed->cycles[wrong] += (double)step->range_cycles;
	}
	return steps;
}

/* Compares each range with itself, so that it does not matter which code is mispredicted. */
double measure_penalty(const struct profile *profile)
{
	double pairs = 0, cycles = 0;

	FOR_EACH(const struct process, process, &profile->processes) {
		AUTO_DICT struct dict steps = timed_steps(process);

		FOR_EACH(const struct timed_step, step, &steps) {
			double both = fmin(step->runs[0], step->runs[1]);

			if (both <= 0)
				continue;
			pairs += both;
			cycles += both * (step->cycles[1] / step->runs[1] -
					  step->cycles[0] / step->runs[0]);
		}
	}
	return pairs >= MIN_PENALTY_PAIRS && cycles > 0 ? cycles / pairs : 0;
}
