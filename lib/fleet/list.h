/* SPDX-License-Identifier: BSD-2-Clause */
/* The binaries that a fleet spends its samples in. */
#pragma once

#include "lib/fleet/choice.h"

/* Counts are scaled to the full rate. */
struct listed_binary {
	const struct binary *binary; /* the choice's */
	uint64_t samples;            /* that landed in it */
	uint64_t branches;           /* that left from it */
	uint64_t hosts;
};

/* Those with the most samples first, to free. */
int fleet_list_binaries(const struct choice *choice, struct listed_binary **binaries,
			size_t *count);
