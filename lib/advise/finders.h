/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of `advise`. The finders add candidates to a list of findings, in any order. */
#pragma once

#include "lib/advise/advice.h"
#include "lib/advise/cost.h"
#include "lib/analysis/flow.h"

/* `floor` is the cost below which a candidate is not worth looking at, even as one of several. */
void find_unpredictable(const struct cost_model *model, double floor, struct dict *findings);
void find_costly_calls(const struct cost_model *model, struct dict *findings);

/* Gives a list of struct layout, costliest first, of the binaries that have enough samples. */
struct dict find_layouts(const struct cost_model *model);

/*
 * Gives an array to free, with an item for each of the model's functions. For a brief function that
 * is mostly called from one place in another binary, as memcpy may be, the item is that call.
 */
const struct hot_branch **find_foreign_callers(const struct cost_model *model);

/* The flow of the parts of a function that were seen to run. */
static inline struct flow flow_of_cost(const struct cost_model *model,
				       const struct function_cost *function)
{
	const struct coverage *coverage = &model->code_index->coverage;

	return flow_observed(model->code_index,
			     coverage_point(coverage, function->first_point)->site,
			     coverage_point(coverage, function->end_point - 1)->site.offset + 1);
}

/* Gives "parse (parser.c:12)", or "parse+0x1c" where the line is unknown; to free. */
char *name_source(const struct location *location);

/* Fills in a finding's evidence and advice. */
void describe_finding(const struct advice *advice, struct finding *finding);
