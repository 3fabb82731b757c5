/* SPDX-License-Identifier: BSD-2-Clause */
/* What a query found, and what outputs are made from: profiles by configuration, and their sum. */
#pragma once

#include "lib/profile/profile.h"

/* Starts zeroed. Fill `parts`, then call selection_sum. */
struct selection {
	struct profiles parts;
	struct profile *sum;
	uint64_t samples_taken; /* the samples in `sum`, before any scaling */
	uint64_t weight;        /* the largest factor that a sample was scaled by; at least 1 */
	uint64_t burst_weight;  /* the most samples in `sum` that one CPU's burst gave; 0 if none */
	uint64_t left_out;      /* samples of another mode, which are in `parts` only */
	bool of_fleet; /* read from a fleet, so each process sums all runs of one program */
};

#define AUTO_SELECTION __attribute__((cleanup(selection_clear)))

/* Chooses the mode to show: branch history, unless only another mode has entries. */
enum mode profiles_usual_mode(const struct profiles *profiles);

/* Sums the parts of the usual mode, scaled to the full rate. The parts themselves stay raw. */
void selection_sum(struct selection *selection);
void selection_clear(struct selection *selection);
