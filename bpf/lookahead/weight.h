/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A trace's weight. An event starts traces where it occurs, so a path that holds twice as much of
 * the event is traced twice as often, though it runs no more often. Dividing by the trace's amount
 * of the event, its cost, undoes that.
 */
#pragma once

#include "bpf/common/verifier.h"
#include "lookahead.h"

/* Time is reckoned in instructions. A taken branch and a nanosecond's wait cost this many. */
#define TAKEN_BRANCH_COST 8
#define STALL_COST 10

INLINE __u64 trace_cost(const struct lookahead_work *work, __u64 taken, enum trace_measure measure)
{
	switch (measure) {
	case MEASURE_OF_TIME:
		return work->steps + TAKEN_BRANCH_COST * taken + STALL_COST * (__u64)work->stalled;
	case MEASURE_OF_INSTRUCTIONS:
		return work->steps;
	case MEASURE_OF_BRANCHES:
		return taken + work->not_taken;
	case MEASURE_OF_TAKEN_BRANCHES:
		return taken;
	default:
		return LOOKAHEAD_MAX_DEPTH;
	}
}

INLINE __u64 trace_weight(const struct lookahead_work *work, __u64 taken,
			  enum trace_measure measure)
{
	return FULL_WEIGHT / (1 + trace_cost(work, taken, measure));
}
