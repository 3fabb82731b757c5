/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/estimate/undecided.h"

#include "lookahead.h"

static uint64_t traces_of(const void *row)
{
	return ((const struct undecided_branch *)row)->traces;
}

struct dict undecided_branches(const struct profile *profile)
{
	struct dict branches = DICT_OF(struct undecided_branch);

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct trace_stop, stop, &process->trace_stops) {
			struct site site = site_of_place(process, stop->key.at);
			struct undecided_branch *branch;

			if (stop->key.end != LOOKAHEAD_UNKNOWN_CONDITION &&
			    stop->key.end != LOOKAHEAD_UNKNOWN_TARGET)
				continue;
			branch = dict_put(&branches, &site);
			branch->process = dict_number(&profile->processes, process);
			branch->place = stop->key.at;
			branch->traces += stop->count;
			branch->executions += (double)stop->weight;
		}
	}
	dict_rank(&branches, traces_of);
	return branches;
}

/* A trace either has a last step, which no range follows, or stopped before its first branch. */
static double count_traces(const struct profile *profile)
{
	double traces = 0;

	FOR_EACH(const struct process, process, &profile->processes) {
		FOR_EACH(const struct step, step, &process->steps)
			if (step->key.traits & TRAIT_WEIGHED && step->key.next_from == NO_ROW)
				traces += (double)step->count;
		FOR_EACH(const struct trace_stop, stop, &process->trace_stops)
			if (stop->key.at_once)
				traces += (double)stop->count;
	}
	return traces;
}

double undecided_share(const struct profile *profile, const struct dict *branches)
{
	double undecided = 0, all = branches->count ? count_traces(profile) : 0;

	FOR_EACH(const struct undecided_branch, branch, branches)
		undecided += (double)branch->traces;
	return undecided < all ? undecided / all : undecided > 0;
}
