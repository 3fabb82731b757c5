/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The branches at which traces ended because they depend on an unknown value. Those executions are
 * in no estimate, and may well be the hardest to predict.
 */
#pragma once

#include "lib/analysis/site.h"

/* Undecided branches are named once they end this share of the traces. */
#define NOTABLY_UNDECIDED 0.03

struct undecided_branch {
	struct site key;
	uint32_t process; /* a process that ran the branch */
	uint32_t place;   /* in `process` */
	uint64_t traces;
	double executions; /* on the scale of the steps' weights */
};

/* Gives a dict of undecided_branch to clear, those that ended the most traces first. */
struct dict undecided_branches(const struct profile *profile);

/* Gives the fraction of all the profile's traces, kept whole or not, that ended at one of them. */
double undecided_share(const struct profile *profile, const struct dict *branches);

static inline struct location undecided_location(const struct profile *profile,
						 const struct undecided_branch *branch)
{
	return profile_locate(profile, dict_row(&profile->processes, branch->process),
			      branch->place);
}
