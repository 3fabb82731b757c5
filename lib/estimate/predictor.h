/* SPDX-License-Identifier: BSD-2-Clause */
/* How often a predictor that goes by the path to a branch would miss it. */
#pragma once

#include "lib/estimate/trace_index.h"

#define NOT_TAKEN 0

/* One execution of a branch in a trace. */
struct visit {
	uint32_t position;
	uint32_t outcome; /* NOT_TAKEN, or the number of the edge that it took plus one */
};

struct miss_rate {
	double rate;
	double uncertainty;
};

/* The index must outlive the predictor. */
struct predictor *predictor_new(const struct trace_index *index);
void predictor_free(struct predictor *predictor);
DEFINE_CLEANUP(struct predictor *, predictor_free);

/* Takes all the visits of one branch, at least one, in the order of their positions. */
struct miss_rate predictor_score(struct predictor *predictor, const struct visit *visits,
				 size_t count);
