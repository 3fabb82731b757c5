/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/analysis/weight.h"

/* The name may have modifiers and a PMU around it, as "cpu-clock:u" and "cpu_core/cycles/" do. */
static bool is_timer(const struct recipe *recipe)
{
	return strstr(recipe->event, "cpu-clock") || strstr(recipe->event, "task-clock");
}

/* The kernel then tunes the period so that each sample stands for the same time. */
static bool is_cycles_at_a_rate(const struct recipe *recipe)
{
	const char *name = strchr(recipe->event, '/');

	name = name ? name + 1 : recipe->event;
	return recipe->frequency && recipe->mode != MODE_SNAPSHOT &&
	       (after_prefix(name, "cycles") || after_prefix(name, "cpu-cycles"));
}

bool recipe_weighs_time(const struct recipe *recipe)
{
	return is_timer(recipe) || is_cycles_at_a_rate(recipe);
}

uint64_t books_weight(const struct books *books, const struct recipe *recipe)
{
	if (is_cycles_at_a_rate(recipe))
		return (unsigned __int128)books->count[COUNT_SAMPLES] * SECOND / recipe->frequency;

	/* A sum of several events names none, and their periods cannot be added. */
	return *recipe->event ? books->count[COUNT_PERIOD] : 0;
}
