/* SPDX-License-Identifier: BSD-2-Clause */
/* The processes that ran the subject, and how much the counts of each weigh. */
#pragma once

#include "lib/optimize/match.h"
#include "lib/profile/views.h"

/* One process, under one sampling configuration. */
struct run {
	const struct window *window;
	const struct process *process;
	uint64_t *addresses; /* by place: its address in the subject */
	uint64_t branches;   /* taken branches with an end in the subject */
	double weight;
	double weight_unit; /* see weight_sums; the same for all runs */
};

/* How often a step ran, on the one scale of all runs. */
static inline double run_count(const struct run *run, const struct step *step)
{
	bool is_weighed = step->key.traits & TRAIT_WEIGHED;

	return run->weight *
	       (is_weighed ? (double)step_weight(step) / run->weight_unit : (double)step->count);
}

/* A zeroed struct is an empty list. The profiles must outlast the runs. */
struct runs {
	struct run *items;
	size_t count;
	bool unverified; /* it is only likely that the subject is what ran */
	bool reweighed;
	uint64_t other_builds; /* branches left out, as they ran in other builds of the subject */
};

#define AUTO_RUNS __attribute__((cleanup(runs_clear)))

/*
 * Finds the runs and their weights. Fails with the reason if there is none, or if no optimizer can
 * use or sum their windows. Unless `event` is empty, only windows of that event are used.
 */
int runs_find(struct runs *runs, const struct subject *subject, const struct profiles *profiles,
	      const char *event);
void runs_clear(struct runs *runs);
