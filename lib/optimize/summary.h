/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells the user what went into an optimizer's profile, and whether it is enough. */
#pragma once

#include "lib/optimize/traffic.h"

void log_traffic_summary(const struct subject *subject, const struct runs *runs,
			 const struct traffic *traffic);
