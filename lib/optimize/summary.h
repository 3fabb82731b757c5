/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the user what went into an optimizer's profile, and whether it is enough. */
#pragma once

#include "lib/optimize/optimizer.h"

void log_optimizer_summary(const struct subject *subject, const struct runs *runs,
			   const struct weighted_edges *weighted);

void log_verdict(const struct optimizer *optimizer, const struct optimizer_input *input);
