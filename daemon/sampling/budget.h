/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides how much to slow sampling so that its CPU time stays within a budget. Unused budget
 * carries over for a while, so a brief expense slows nothing.
 */
#pragma once

#include "lib/base/base.h"

/* Starts zeroed, which is with full savings. */
struct budget {
	uint64_t overspent; /* nanoseconds of CPU time */
};

/* Takes the CPU time spent and allowed in one interval at `slowdown`, and returns the next one. */
uint64_t budget_review(struct budget *budget, uint64_t spent, uint64_t allowed, uint64_t slowdown);
