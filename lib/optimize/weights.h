/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A sample stands for the events of its period, whatever the number of branches that it holds. So a
 * branch weighs its process's mean period, divided by the mean length of records of its depth.
 */
#pragma once

#include "lib/optimize/runs.h"

/*
 * Sets the runs' weights. They keep the total of all branches, and so are 1 if all were sampled
 * alike. Fails, naming them, on windows that no optimizer can use or that cannot be summed.
 */
int runs_weigh(struct runs *runs);
