/* SPDX-License-Identifier: BSD-2-Clause */
#include "daemon/sampling/budget.h"

/* The most unused and the most overspent budget that carry over, in intervals' allowances. */
#define SAVINGS 6
#define MAX_DEBT 6

uint64_t budget_review(struct budget *budget, uint64_t spent, uint64_t allowed, uint64_t slowdown)
{
	uint64_t owed = budget->overspent + spent;

	budget->overspent = min(owed - min(owed, allowed), (SAVINGS + MAX_DEBT) * allowed);

	/* Slow down by a factor of four at most, as the expense may not come again. */
	if (budget->overspent > SAVINGS * allowed && spent > allowed)
		return slowdown * (spent > 2 * allowed ? 4 : 2);

	/* Double the rate only if that fits with a margin, or the rate would oscillate. */
	if (budget->overspent <= SAVINGS / 2 * allowed && 2 * spent < allowed - allowed / 8)
		return max(slowdown / 2, 1);
	return slowdown;
}
