/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/profile/detail.h"

const char *const stack_detail_names[] = {
	"whole", "frequent", "functions", "innermost", "none", NULL,
};
const char *const step_detail_names[] = { "whole", "one_caller", "flat", "none", NULL };

#define AT(field) .offset = offsetof(struct detail, field)

const struct option_spec detail_options[] = {
	{ "stacks", .type = OPTION_CHOICE, AT(stacks), .choices = stack_detail_names },
	{ "branches", .type = OPTION_CHOICE, AT(steps), .choices = step_detail_names },
	{ "by-program", .type = OPTION_FLAG, AT(by_program) },
	{ "without-threads", .type = OPTION_FLAG, AT(without_threads) },
	{ "traces", .type = OPTION_FLAG, AT(traces) },
	{ 0 },
};

unsigned int detail_record_kinds(const struct detail *detail)
{
	unsigned int kinds = 0;

	if (detail->stacks != STACKS_NONE)
		kinds |= 1U << PROFILE_STACKS;
	if (detail->stacks <= STACKS_FUNCTIONS)
		kinds |= 1U << PROFILE_FUNCTION_TOTALS;
	if (detail->steps != STEPS_NONE)
		kinds |= 1U << PROFILE_STEPS | 1U << PROFILE_REGISTERS | 1U << PROFILE_TRACE_STOPS;
	if (detail->traces || detail_is_whole(detail))
		kinds |= 1U << PROFILE_WHOLE_TRACES;
	return kinds;
}
