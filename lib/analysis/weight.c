/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/weight.h"

/* An event's name may have modifiers and a PMU around it: "cpu-clock:u", "cpu_core/cycles/". */
static bool is_timer(const struct sampling_config *config)
{
	return strstr(config->event, "cpu-clock") || strstr(config->event, "task-clock");
}

static bool is_cycles(const struct sampling_config *config)
{
	const char *name = strchr(config->event, '/');

	name = name ? name + 1 : config->event;
	return config->mode != MODE_SNAPSHOT &&
	       (startswith(name, "cycles") || startswith(name, "cpu-cycles"));
}

bool sampling_config_follows_time(const struct sampling_config *config)
{
	return is_timer(config) || is_cycles(config);
}

/* For cycles at a frequency, the period follows the clock so that samples stand for equal times. */
bool sampling_config_estimates_time(const struct sampling_config *config)
{
	return config->frequency && is_cycles(config);
}

bool sampling_config_weighs_time(const struct sampling_config *config)
{
	return is_timer(config) || sampling_config_estimates_time(config);
}

uint64_t counters_weight(const struct counters *counters, const struct sampling_config *config)
{
	if (sampling_config_estimates_time(config))
		return (unsigned __int128)counters->count[COUNT_SAMPLES] * SECOND /
		       config->frequency;

	/* A sum of several events names none, and their periods cannot be added. */
	return *config->event ? counters->count[COUNT_PERIOD] : 0;
}
