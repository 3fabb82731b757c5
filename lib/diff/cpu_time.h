/* SPDX-License-Identifier: BSD-2-Clause */
/* How the CPU time of two sides differs, in all and in each function. */
#pragma once

#include "lib/diff/diff_sides.h"
#include "lib/profile/selection.h"

/* What a side's CPU time is divided by, so that the two can be compared. */
enum time_basis {
	PER_NOTHING, /* the sides did unknown amounts of work, so their times are not compared */
	PER_RUN,     /* each side is one run of the same job */
	PER_SECOND,  /* each side is a span of a service, under the same load on each machine */
	PER_WORK,    /* the user has said how much work each side did */
	TIME_BASIS_COUNT,
};

struct time_scale {
	enum time_basis basis;
	double work[SIDE_COUNT]; /* for PER_WORK */
};

/* Times are in seconds, divided as the basis says. */
struct time_change {
	struct location location; /* a place in the function; empty for the whole side */
	bool pooled;              /* it is about all the unnamed code of the binary */
	double times[SIDE_COUNT];
	double sure; /* the part of the difference that cannot be noise, with its sign */
	bool listed; /* `sure` is more than two runs usually drift apart */
};

struct cpu_time {
	const char *why_not; /* a sentence if the times were not compared, and otherwise NULL */
	enum time_basis basis;
	bool estimated; /* from cycles, and not measured by a timer */
	struct time_change whole;
	struct time_change *functions; /* the rises and then the falls, each largest first */
	size_t count;
};

struct cpu_time compare_cpu_time(struct selection *const selections[SIDE_COUNT],
				 const struct diff_sides *sides, const struct time_scale *scale,
				 double evidence);

/* A difference of time, as a percentage of all the time of the side BEFORE. */
static inline double percent_of_time(const struct cpu_time *time, double difference)
{
	return 100 * difference / time->whole.times[BEFORE];
}
