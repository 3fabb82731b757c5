/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a perf.data file into profiles, by replaying its samples through the BPF aggregator. */
#pragma once

#include "lib/profile/profile.h"

/*
 * Adds one named profile for each event that has samples; for a recording with none, one empty
 * profile. What is wrong with the recording but not fatal is logged as a warning.
 */
int import_recording(const char *path, uint32_t callers, struct profiles *into);
