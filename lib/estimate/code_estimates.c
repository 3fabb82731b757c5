/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/estimate/code_estimates.h"

static void code_estimates_free(struct code_estimates *estimates)
{
	trip_counter_free(estimates->loops);
	dict_clear(&estimates->functions);
	estimates_free(estimates->branches);
	free(estimates);
}

void code_index_estimate(struct code_index *code_index)
{
	struct code_estimates *estimates;

	if (code_index->estimates || !profile_needs_estimates(code_index->profile))
		return;

	estimates = NEW(struct code_estimates);
	estimates->branches = estimates_new(code_index->profile);
	estimates->functions = estimates_by_function(estimates->branches);
	estimates->loops = trip_counter_new(estimates->branches, code_index);
	code_index->estimates = estimates;
	code_index->free_estimates = code_estimates_free;
	if (estimates_are_known(estimates->branches))
		code_index->features |= HAS_ESTIMATES | HAS_MISPREDICTION_RATES;
}
