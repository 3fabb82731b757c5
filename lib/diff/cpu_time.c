/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/cpu_time.h"

#include <math.h>

#include "lib/analysis/weight.h"
#include "lib/diff/noise.h"

/*
 * The same work takes more or less time as the clock, the caches and the other thread of a core
 * change. A listed change must be sure to exceed these fractions of the shorter of its own two
 * times, and of the whole side's.
 */
#define MIN_GROWTH_OF_WHOLE 0.03
#define MIN_GROWTH_OF_FUNCTION 0.20
#define MIN_PART_OF_WHOLE 0.002

/* A count of samples is as noisy as a fraction of a span that is far longer than both sides. */
#define FAR_LONGER 1000

struct time_meter {
	double per_sample[SIDE_COUNT];
	double per_observation[SIDE_COUNT];
	double span;
	double evidence;
};

/* Gives 0 if some samples stand for no time, or are not in the sum. */
static double seconds_of(const struct selection *selection, bool *estimated)
{
	double seconds = 0;

	for (size_t i = 0; i < selection->parts.count && !selection->left_out; i++) {
		const struct profile *part = selection->parts.items[i];
		const struct sampling_config *config = &part->window.sampling_config;
		struct counters totals =
			counters_scaled(profile_totals(part), sampling_config_weight(config));

		if (!totals.count[COUNT_SAMPLES])
			continue;
		if (!sampling_config_weighs_time(config) || !counters_weight(&totals, config))
			return 0;
		seconds += (double)counters_weight(&totals, config) / SECOND;
		*estimated |= sampling_config_estimates_time(config);
	}
	return seconds;
}

static double divisor_of(const struct time_scale *scale, const struct selection *selection,
			 enum side side)
{
	if (scale->basis == PER_SECOND)
		return (double)selection->sum->window.duration / SECOND;
	return scale->basis == PER_WORK ? scale->work[side] : 1;
}

static struct time_change measure(const struct time_meter *meter,
				  const uint64_t samples[SIDE_COUNT], double growth, double least)
{
	struct observation seen[SIDE_COUNT];
	struct time_change change = { 0 };
	double sure;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		change.times[side] = (double)samples[side] * meter->per_sample[side];
		seen[side] = (struct observation){ change.times[side] / meter->span,
						   meter->span / meter->per_observation[side] };
	}
	sure = meter->span * sure_difference(seen[BEFORE], seen[AFTER], meter->evidence);
	if (sure > 0)
		change.sure = copysign(sure, change.times[AFTER] - change.times[BEFORE]);
	change.listed = sure > least + growth * fmin(change.times[BEFORE], change.times[AFTER]);
	return change;
}

static int rise_order(const void *left, const void *right)
{
	const struct time_change *a = left, *b = right;
	double a_rise = a->times[AFTER] - a->times[BEFORE];
	double b_rise = b->times[AFTER] - b->times[BEFORE];

	if ((a_rise > 0) != (b_rise > 0))
		return a_rise > 0 ? -1 : 1;
	return (fabs(a_rise) < fabs(b_rise)) - (fabs(a_rise) > fabs(b_rise))
		       ?: compare_numbers(a->location.offset, b->location.offset);
}

static void measure_functions(struct cpu_time *time, const struct time_meter *meter,
			      const struct dict *functions)
{
	double least =
		MIN_PART_OF_WHOLE * fmin(time->whole.times[BEFORE], time->whole.times[AFTER]);

	FOR_EACH(const struct diff_function, function, functions) {
		struct time_change *change;

		if (!function->samples[BEFORE] && !function->samples[AFTER])
			continue;
		change = APPEND(time->functions, time->count);
		*change = measure(meter, function->samples, MIN_GROWTH_OF_FUNCTION, least);
		change->location = function->location;
		change->pooled = function->pooled;
	}
	sort_array(time->functions, time->count, sizeof(*time->functions), rise_order);
}

/* The times are of all samples, but those that depend on the host prove no change. */
static struct time_change measure_whole(const struct time_meter *meter,
					const uint64_t samples[SIDE_COUNT],
					const struct dict *functions)
{
	uint64_t own[SIDE_COUNT] = { samples[BEFORE], samples[AFTER] };
	struct time_change change;

	FOR_EACH(const struct diff_function, function, functions)
		for (enum side side = 0; side < SIDE_COUNT; side++)
			if (depends_on_host(&function->location))
				own[side] -= min(function->samples[side], own[side]);

	change = measure(meter, own, MIN_GROWTH_OF_WHOLE, 0);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		change.times[side] = (double)samples[side] * meter->per_sample[side];
	return change;
}

static struct cpu_time not_compared(const char *why)
{
	return (struct cpu_time){ .why_not = why };
}

struct cpu_time compare_cpu_time(struct selection *const selections[SIDE_COUNT],
				 const struct diff_sides *sides, const struct time_scale *scale,
				 double evidence)
{
	struct cpu_time time = { .basis = scale->basis };
	struct time_meter meter = { .evidence = evidence };
	uint64_t samples[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		double seconds = seconds_of(selections[side], &time.estimated);
		double divisor = divisor_of(scale, selections[side], side);

		samples[side] = profile_totals(selections[side]->sum).count[COUNT_SAMPLES];
		if (seconds == 0 || !samples[side])
			return not_compared(
				"CPU time is not compared, as not all samples stand for a time.");
		if (divisor == 0)
			return not_compared(
				"CPU time is not compared, as a side's duration is unknown.");
		meter.per_sample[side] = seconds / divisor / (double)samples[side];
		meter.per_observation[side] =
			meter.per_sample[side] * samples_per_observation(selections[side]);
		meter.span += FAR_LONGER * meter.per_observation[side] * (double)samples[side];
	}
	if (!streq(selections[BEFORE]->sum->window.sampling_config.event,
		   selections[AFTER]->sum->window.sampling_config.event))
		return not_compared("CPU time is not compared, as the events differ.");
	if (scale->basis == PER_NOTHING)
		return not_compared("CPU time is not compared, as the sides are other processes, "
				    "whose load is unknown. --per says how to compare them.");

	time.whole = measure_whole(&meter, samples, &sides->functions);
	measure_functions(&time, &meter, &sides->functions);
	return time;
}
