/* SPDX-License-Identifier: BSD-2-Clause */
/* The processes that took branches in the subject, and how much the counts of each weigh. */
#pragma once

#include "lib/optimize/match.h"

/* One process, under one recipe. */
struct run {
	const struct window *window;
	const struct process *process;
	uint64_t *addresses; /* by place */
	uint64_t branches;   /* with an end in the subject */
	double weight;
};

/* Starts zeroed. The profiles must outlast it. */
struct runs {
	struct run *items;
	size_t count;
	bool unverified; /* it is only likely that the subject is what ran */
	bool reweighed;
	uint64_t other_builds; /* branches that were left out, of files that resemble it */
};

#define AUTO_RUNS __attribute__((cleanup(runs_clear)))

/*
 * Fails with the reason if there is none, or if their windows cannot be summed. `event`, unless it
 * is empty, keeps the windows that sampled on it.
 */
int runs_find(struct runs *runs, const struct subject *subject, const struct profiles *profiles,
	      const char *event);
void runs_clear(struct runs *runs);
