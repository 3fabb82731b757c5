/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/json/estimates.h"

json *json_of_estimates(const struct estimates *estimates)
{
	AUTO_FREE char *shortage = estimates_shortage(estimates);
	json *object = json_new();

	json_set_number(object, "traces", estimates->index.traces.count);
	if (estimates->branches.count)
		json_set(object, "misprediction_rate",
			 json_new_fraction(estimates->mispredictions / estimates->executions));
	if (estimates->undecided.count)
		json_set(object, "undecided",
			 json_new_fraction(
				 undecided_share(estimates->profile, &estimates->undecided)));
	json_set_text(object, "warning", shortage);
	return object;
}

static json *estimated_keys(void)
{
	json *keys = json_new_list();

	json_append(keys, json_new_text("share"));
	json_append(keys, json_new_text("misprediction_rate"));
	return keys;
}

void json_add_estimate(json *object, const struct estimated_branch *branch)
{
	json_set(object, "share", json_new_fraction(branch->share));
	json_set(object, "misprediction_rate", json_new_fraction(branch->rate));
	json_set(object, "uncertainty", json_new_fraction(branch->uncertainty));
	json_set_number(object, "visits", branch->visits);
	json_set(object, "estimated", estimated_keys());
	if (branch->thin)
		json_set(object, "thin", estimated_keys());
}
