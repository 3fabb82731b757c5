/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides how much to slow sampling so that its CPU time stays within a budget. Unused budget
 * carries over for a while, so a brief expense slows nothing.
 */
#pragma once

#include "lib/base/base.h"

/* The budget's state. A zeroed struct has the most unused budget that can carry over. */
struct budget {
	uint64_t overspent; /* nanoseconds of CPU time */
};

/* Takes one interval's CPU time, spent and allowed at `slowdown`. Returns the next slowdown. */
uint64_t budget_review(struct budget *budget, uint64_t spent, uint64_t allowed, uint64_t slowdown);
