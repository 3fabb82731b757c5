/* SPDX-License-Identifier: BSD-2-Clause */
/* What an event's branch filter means, for live events and recorded ones alike. */
#pragma once

#include <linux/perf_event.h>

#include "lib/profile/window.h"

/* This is PERF_SAMPLE_BRANCH_COUNTERS, which the oldest supported kernel headers lack. */
#define BRANCH_COUNTERS_BIT (1ULL << 19)

/* The enum sample_flag bits that the counting rules need. */
uint32_t filter_sample_flags(const struct perf_event_attr *attributes);

/* Sets the configuration's mode, and its filter in perf's words, such as "any,u,save_type". */
void filter_describe(const struct perf_event_attr *attributes,
		     struct sampling_config *sampling_config);

/*
 * Parses kinds of branch in perf's words, separated by commas. Privilege levels and call stacks are
 * refused, as they have options of their own.
 */
int filter_parse(const char *text, uint64_t *bits);
