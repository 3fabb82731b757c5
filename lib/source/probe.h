/* SPDX-License-Identifier: BSD-2-Clause */
/* The point at which the snapshot source takes its records. */
#pragma once

#include "lib/source/plan.h"

/*
 * Fills in the plan's program, probe settings and event name from `sampling->at`, which must
 * outlive the plan. A kernel function is planned for fentry or fexit.
 */
int probe_plan(const struct sampling *sampling, struct plan *plan);

/*
 * Changes a plan for fentry or fexit into one for a kprobe, and returns false for any other plan.
 * Only loading and attaching tell whether the first works for a function.
 */
bool probe_fall_back(struct plan *plan);

/* Attaches the program to the probe. The caller destroys the link. */
int probe_attach(const struct sampling *sampling, const struct plan *plan,
		 const struct programs *programs, struct bpf_link **link);

/* Warns if the run took snapshots, and its totals have no sample or no branch. */
void probe_warn_if_empty(const struct sampling *sampling, const struct counters *totals);
