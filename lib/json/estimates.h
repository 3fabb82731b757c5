/* SPDX-License-Identifier: BSD-2-Clause */
/* Estimated mispredictions, as JSON. */
#pragma once

#include "lib/base/json.h"
#include "lib/estimate/estimates.h"

/* What the estimates rest on, and what they come to in all. */
json *json_of_estimates(const struct estimates *estimates);

/* Adds the figures of a branch instruction to the object of one of its edges. */
void json_add_estimate(json *object, const struct estimated_branch *branch);
