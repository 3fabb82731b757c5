/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Turns counts of branches into CPU time. Each cost is estimated in up to three ways, which err on
 * the high side in different cases, and the lowest holds.
 *
 * - A rough model of a CPU divides each function's sampled time among its instructions, its taken
 *   branches and its mispredictions. Only the ratios of the model's constants matter. It overstates
 *   a branch in a function that waits for something else, such as memory.
 * - Nothing retires while a CPU fetches from a new address, so the interrupts of that time all land
 *   on the first instructions there. The samples at such a landing measure the stall on the CPU
 *   that ran the code. They overstate a branch if those instructions are slow themselves.
 * - Look-ahead times its reads of memory, and its weights say how often a branch runs in a sample's
 *   time, with those waits but without mispredictions. That bounds what the branch can cost.
 *
 * Where hardware has timed the ranges, their cycles take the place of the model's.
 */
#pragma once

#include "lib/analysis/code_index.h"
#include "lib/estimate/code_estimates.h"

/* The model, in cycles of a wide CPU, where branches weigh most. */
#define CYCLES_PER_BYTE (1.0 / 20)
#define TAKEN_CYCLES 1.0
#define MISPREDICTION_CYCLES 30.0

/*
 * Not all of a stall is seen at its landing. After a flush, for example, the instructions that
 * follow wait for loads whose latency would otherwise have been hidden.
 */
#define STALL_PER_LANDING 1.75

/* The points of one function. Unnamed code between two symbols counts as one function. */
struct function_cost {
	uint32_t first_point, end_point;
	uint32_t first_branch, end_branch; /* rows of the model's `branches` */
	const struct binary *binary;
	const struct symbol *symbol;
	double time;   /* a fraction of the selection's CPU time */
	double cycles; /* in the model, or as timed */
	double bytes;  /* of the instructions that ran */
	double taken;
	double calls; /* how often its first instruction was entered from elsewhere */
};

/* One branch instruction, with all its outcomes. */
struct branch_cost {
	struct site site;
	struct departures departures;
	uint32_t point;
	double taken, not_taken;
	double mispredictions;
	double rate;           /* the rate to show */
	bool estimated;        /* the rate is an estimate, and not hardware's */
	bool unpredictable;    /* the rate is high beyond doubt */
	double landing_time;   /* what the samples show at the landings of its mispredictions */
	double time_elsewhere; /* the part of that which lies in other functions */
};

enum time_basis {
	TIME_SAMPLED,  /* samples were taken by a timer, or by a count of cycles */
	TIME_RECORDED, /* they were not, but the branch records have cycles */
	TIME_MODELLED,
};

struct cost_model {
	const struct code_index *code_index;
	enum time_basis basis;
	double timed_penalty; /* the cycles that a misprediction added; 0 if ranges are not timed */
	struct dict functions;
	struct dict branches;  /* ordered by site */
	uint32_t *function_of; /* by point */
	double *claims;        /* by point: the model's cycles of all that a sample there may be */
};

struct cost_model cost_model_of(const struct selection *selection,
				const struct code_index *code_index);
void cost_model_clear(struct cost_model *model);
#define AUTO_COST_MODEL __attribute__((cleanup(cost_model_clear)))

/* Fills in the branches' mispredictions, from hardware's flags or else from whole traces. */
void add_misprediction_rates(struct cost_model *model);

/* The cycles that a mispredicted branch adds to the range after it; 0 if that was not timed. */
double measure_penalty(const struct profile *profile);

static inline struct function_cost *function_at(const struct cost_model *model, uint32_t point)
{
	return dict_row(&model->functions, model->function_of[point]);
}

static inline uint32_t source_point(const struct cost_model *model, const struct hot_branch *branch)
{
	return model->code_index->coverage.numbers[branch->process][branch->from];
}

static inline uint32_t target_point(const struct cost_model *model, const struct hot_branch *branch)
{
	return model->code_index->coverage.numbers[branch->process][branch->to];
}

/* How often an edge was taken, and how often an instruction was run past, as weights. */
static inline double times_taken(const struct hot_branch *branch)
{
	return (double)branch->counts.weight;
}

static inline double times_passed(const struct cost_model *model, uint32_t point)
{
	return (double)coverage_point(&model->code_index->coverage, point)
		->outcomes.not_taken_weight;
}

/* The functions below give fractions of the selection's CPU time. */

double misprediction_time(const struct cost_model *model, const struct branch_cost *branch);

/* The share of a point's samples that is due to something that costs `cycles` there. */
double time_at_point(const struct cost_model *model, uint32_t point, double cycles);

/* The same for all the points at which a stall after a taken branch can be seen. */
double time_at_target(const struct cost_model *model, const struct hot_branch *branch,
		      double cycles);

/* What is known of one cost. */
struct cost_estimates {
	double cycles;   /* the model's, on the scale of the weights */
	double modelled; /* their share of the time of the code around them */
	double sampled;  /* what the landings show */
};

double lowest_estimate(const struct cost_model *model, struct cost_estimates estimates);
