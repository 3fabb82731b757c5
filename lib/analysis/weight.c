/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/weight.h"

/* The name may have modifiers and a PMU around it, as "cpu-clock:u" and "cpu_core/cycles/" do. */
static bool is_timer(const struct sampling_config *sampling_config)
{
	return strstr(sampling_config->event, "cpu-clock") ||
	       strstr(sampling_config->event, "task-clock");
}

/* The kernel then tunes the period so that each sample stands for the same time. */
static bool is_cycles_at_a_rate(const struct sampling_config *sampling_config)
{
	const char *name = strchr(sampling_config->event, '/');

	name = name ? name + 1 : sampling_config->event;
	return sampling_config->frequency && sampling_config->mode != MODE_SNAPSHOT &&
	       (startswith(name, "cycles") || startswith(name, "cpu-cycles"));
}

bool sampling_config_weighs_time(const struct sampling_config *sampling_config)
{
	return is_timer(sampling_config) || is_cycles_at_a_rate(sampling_config);
}

uint64_t counters_weight(const struct counters *counters,
			 const struct sampling_config *sampling_config)
{
	if (is_cycles_at_a_rate(sampling_config))
		return (unsigned __int128)counters->count[COUNT_SAMPLES] * SECOND /
		       sampling_config->frequency;

	/* A sum of several events names none, and their periods cannot be added. */
	return *sampling_config->event ? counters->count[COUNT_PERIOD] : 0;
}
