/* SPDX-License-Identifier: BSD-2-Clause */
/* What a query found: its profiles by recipe, and their sum. This is what outputs are made from. */
#pragma once

#include "lib/profile/profile.h"

/* Starts zeroed. Fill `parts`, then call selection_sum. */
struct selection {
	struct profiles parts;
	struct profile *sum;
	uint64_t samples_taken; /* the sum's, before any scaling */
	uint64_t weight;        /* the most that one of those was scaled by; at least 1 */
	uint64_t left_out;      /* samples of another mode, which are in `parts` only */
	bool of_fleet;          /* so its processes are sums: programs */
};

#define AUTO_SELECTION __attribute__((cleanup(selection_clear)))

/* Branch history, unless only another mode has entries. */
enum mode profiles_usual_mode(const struct profiles *profiles);

/* Sums those of the usual mode, with slowed ones scaled to the full rate. The parts stay raw. */
void selection_sum(struct selection *selection);
void selection_clear(struct selection *selection);
