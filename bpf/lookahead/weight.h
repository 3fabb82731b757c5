/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A trace's weight. An event starts traces where it occurs, so a path that holds twice as much of
 * the event is traced twice as often, though it runs no more often. Dividing by the trace's amount
 * of the event, its cost, undoes that.
 */
#pragma once

#include "bpf/common/verifier.h"
#include "lookahead.h"

/*
 * Time is reckoned in instructions, and these things cost so many. A nanosecond of a stall costs
 * more than a CPU could run in it, as the misses that a trace sees come with others that it cannot.
 * A sample tends to land just after a slow instruction, which its trace therefore lacks.
 */
#define TAKEN_BRANCH_COST 4
#define FLIP_COST 30
#define LINE_COST 5
#define STALL_COST 20
#define START_COST 30

INLINE __u64 trace_cost(const struct lookahead_work *work, __u64 taken, enum trace_measure measure)
{
	switch (measure) {
	case MEASURE_OF_TIME:
		return START_COST + work->steps + TAKEN_BRANCH_COST * taken +
		       FLIP_COST * (__u64)work->flips + LINE_COST * (__u64)work->lines +
		       STALL_COST * (__u64)work->stalled;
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
	return FULL_WEIGHT / (trace_cost(work, taken, measure) ?: 1);
}
