/* SPDX-License-Identifier: BSD-2-Clause */
/* Completes a subject's edges and ranges where look-ahead's traces do not pass. */
#pragma once

#include "lib/optimize/weighted_edges.h"

/*
 * Adds what lib/analysis/inference.h finds in each function that ran, and in those that such code
 * calls. It adds nothing to what hardware recorded, which has no blind spots.
 */
void weighted_edges_infer(struct weighted_edges *weighted, struct subject *subject,
			  const struct runs *runs);
