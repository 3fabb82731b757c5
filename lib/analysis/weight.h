/* SPDX-License-Identifier: BSD-2-Clause */
/* What samples stand for: CPU time, or else a number of events. */
#pragma once

#include "lib/profile/window.h"

bool sampling_config_weighs_time(const struct sampling_config *config);

/* Whether the samples fall where the time goes, even if it is unknown how much each stands for. */
bool sampling_config_follows_time(const struct sampling_config *config);

/* Whether the samples' CPU time is worked out from cycles, and not measured by a timer. */
bool sampling_config_estimates_time(const struct sampling_config *config);

/* What the counted samples stand for, in nanoseconds or in events; 0 if that is unknown. */
uint64_t counters_weight(const struct counters *counters, const struct sampling_config *config);
