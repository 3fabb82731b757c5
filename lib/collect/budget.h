/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides how much sampling is slowed so that its cost stays within an allowance. What is not spent
 * is saved for a while, so a brief expense, such as a query, slows nothing.
 */
#pragma once

#include "lib/base/base.h"

/* Starts zeroed, which is with full savings. */
struct budget {
	uint64_t overspent; /* nanoseconds of CPU time */
};

/* Gives the factor that should follow `slowdown`, at which this much was spent and allowed. */
uint64_t budget_review(struct budget *budget, uint64_t spent, uint64_t allowed, uint64_t slowdown);
