/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A sample stands for the events of its period, whatever the number of branches that it holds. So a
 * branch weighs its process's mean period, divided by the mean length of records of its depth.
 */
#pragma once

#include "lib/optimize/runs.h"

/* Whether two names mean one event, apart from their PMUs and modifiers. */
bool same_event(const char *name, const char *other);

/*
 * The weights leave the total of all branches as it is, so they are 1 where the runs were sampled
 * alike. Fails, naming them, on windows that no optimizer can use or that cannot be summed.
 */
int runs_weigh(struct runs *runs);
