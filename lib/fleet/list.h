/* SPDX-License-Identifier: BSD-2-Clause */
/* The binaries that a fleet spends its samples in. */
#pragma once

#include "lib/fleet/window_set.h"

/* A binary's totals across the fleet, scaled to the full rate. */
struct listed_binary {
	const struct binary *binary; /* it belongs to the window_set */
	uint64_t samples;            /* that landed in it */
	uint64_t branches;           /* that left from it */
	uint64_t hosts;
};

/* Lists the binaries, those with the most samples first. The caller frees the array. */
int fleet_list_binaries(const struct window_set *chosen, struct listed_binary **binaries,
			size_t *count);
