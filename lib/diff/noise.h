/* SPDX-License-Identifier: BSD-2-Clause */
/* How much of a difference between two sampled figures cannot be chance. */
#pragma once

#include "lib/profile/selection.h"

/* A fraction that is as sure as the mean of `size` independent values between 0 and 1. */
struct observation {
	double value;
	double size;
};

/* The evidence that each comparison needs, so that one diff in twenty raises a false alarm. */
double evidence_needed(size_t comparisons);

/* A lower bound, which may be negative, on how much the truths differ in the direction seen. */
double sure_difference(struct observation a, struct observation b, double evidence);

/*
 * Whether the location is where the kernel clears a fresh page. In a virtual machine that first
 * touch waits for the host to find the page, or not, so its time differs manyfold between runs.
 */
bool depends_on_host(const struct location *location);

/* How many of the samples in the selection's sum count as one independent observation. */
double samples_per_observation(const struct selection *selection);
