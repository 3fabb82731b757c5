/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Usage: nmi_handlers ALLOWANCE SUM
 * Prints times of NMI handlers, in nanoseconds, for a kernel whose running sum starts at SUM:
 * - a line of handlers whose stacks take all that nmi_budget.h allows them,
 * - one handler that brings the sum to the most that the kernel should tolerate, and
 * - one handler that brings it a nanosecond above that.
 */
#include <stdio.h>
#include <stdlib.h>

#include "nmi_budget.h"

#define HANDLERS 400

static __u64 print_handler(__u64 sum, __u64 time)
{
	printf("%llu ", (unsigned long long)time);
	return nmi_sum_after(sum, time);
}

int main(int argc, char **argv)
{
	__u64 allowance, sum, intolerable;

	if (argc != 3)
		return EXIT_FAILURE;
	allowance = strtoull(argv[1], NULL, 10);
	sum = strtoull(argv[2], NULL, 10);
	intolerable = (allowance + 1) * NMI_HANDLERS_SUMMED;

	/* Without its stack, a handler takes between one and four fifths of the allowance. */
	for (int i = 0; i < HANDLERS; i++)
		sum = print_handler(sum,
				    nmi_time_left(allowance, sum) + allowance * (i % 4 + 1) / 5);
	putchar('\n');
	sum = print_handler(sum, intolerable - 1 - nmi_sum_after(sum, 0));
	putchar('\n');
	print_handler(sum, intolerable - nmi_sum_after(sum, 0));
	putchar('\n');
	return EXIT_SUCCESS;
}
