/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How often a CPU would mispredict each branch, estimated from a profile's whole traces. A reader
 * asks for those with `traces` in its struct detail. No file is read, and time and memory grow in
 * proportion to the traces.
 */
#pragma once

#include "lib/estimate/trace_index.h"
#include "lib/estimate/undecided.h"

/* With fewer traces than this, nothing is estimated. */
#define ESTIMATES_NEED_TRACES 30

/* With fewer than this, only the hottest branches get good estimates, and the others read high. */
#define ESTIMATES_WANT_TRACES 1000

/* A conditional or indirect branch that a trace took. Returns are taken to be predicted. */
struct estimated_branch {
	struct site key;
	uint32_t process; /* a process that ran the branch */
	uint32_t place;   /* in `process` */
	enum branch_type type;
	bool thin; /* too few visits or traces to rely on */

	double rate;        /* the fraction of all its executions that are mispredicted */
	double uncertainty; /* a standard error of `rate`; a difference of under three is noise */
	double share;       /* its fraction of all estimated mispredictions */
	double executions;  /* taken or not, on the scale of the steps' weights */
	double taken;       /* the part of `executions` in which it was taken */

	uint32_t visits; /* the executions that were scored */
	uint32_t traces; /* the traces that those were in */
};

struct estimates {
	const struct profile *profile;
	struct trace_index index;
	struct dict branches;  /* estimated_branch, ordered by site */
	struct dict undecided; /* see undecided_branches */

	/* Sums over `branches`, on the scale of the steps' weights. */
	double executions;
	double mispredictions;
};

/* Whether the profile is of look-ahead, and has none of the hardware's own figures. */
bool profile_needs_estimates(const struct profile *profile);

/* The profile must outlive the result. With too few traces, the result has no branches. */
struct estimates *estimates_new(const struct profile *profile);
void estimates_free(struct estimates *estimates);
DEFINE_CLEANUP(struct estimates *, estimates_free);

/* Whether there were enough traces. If not, nothing is known, which is not to say all is well. */
static inline bool estimates_are_known(const struct estimates *estimates)
{
	return estimates->index.traces.count >= ESTIMATES_NEED_TRACES;
}

/*
 * Gives a sentence to free, which says that a look-ahead profile has no traces or too few, and how
 * to get more. Gives NULL if it has plenty, or is of another source.
 */
char *estimates_shortage(const struct estimates *estimates);

/* Gives a clause to free, which says why nothing is known, and what to do about it. */
char *estimates_why_unknown(const struct estimates *estimates);

/* Gives NULL for an instruction that no trace took as a conditional or indirect branch. */
const struct estimated_branch *estimates_at(const struct estimates *estimates,
					    const struct site *site);

static inline double estimated_mispredictions(const struct estimated_branch *branch)
{
	return branch->rate * branch->executions;
}

/* Gives a copy of the branches with a rate above 0, most mispredictions first, to clear. */
struct dict estimates_ranked(const struct estimates *estimates);

/* The sum of a function's branches. */
struct estimated_function {
	struct site key; /* see site_of_function */
	double executions;
	double mispredictions;
	bool thin; /* most of its executions are of thin branches */
};

/* Gives a dict of estimated_function to clear, without those whose branches are often undecided. */
struct dict estimates_by_function(const struct estimates *estimates);

/* The mispredictions of one branch in one process. */
struct estimated_part {
	uint32_t process;
	uint32_t place;
	double per_taken_branch; /* how many there are for each taken branch of the whole profile */
};

/* Gives a list of estimated_part, to clear. A process's part is by how often it took the branch. */
struct dict estimates_by_process(const struct estimates *estimates);

struct location estimated_location(const struct estimates *estimates,
				   const struct estimated_branch *branch);
