/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a source that works on this machine. */
#pragma once

#include "lib/source/plan.h"

/* Plans this one source, or says why it cannot work here. */
int source_probe(enum source source, const struct sampling *sampling, enum scope scope,
		 struct plan *plan);

/*
 * Plans the requested source. For `auto` that is the best one that works, and the plan gets a
 * reason for each one that was passed over.
 */
int source_choose(const struct sampling *sampling, enum scope scope, struct plan *plan);

/* How many sources `auto` tries before the one of this name. */
size_t sources_better_than(const char *name);

/* Each source completes a plan that already has its branch hardware, PMUs and scope. */
int plan_hardware(const struct sampling *sampling, struct plan *plan);
int plan_call_stacks(const struct sampling *sampling, struct plan *plan);
int plan_lookahead(const struct sampling *sampling, struct plan *plan);
int plan_stacks(const struct sampling *sampling, struct plan *plan);
int plan_snapshots(const struct sampling *sampling, struct plan *plan);

/* Says why an event with branch records did not open. */
int explain_branch_failure(int error, const struct plan *plan);
