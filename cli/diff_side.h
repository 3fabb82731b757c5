/* SPDX-License-Identifier: BSD-2-Clause */
/* What one side of a diff reads: a file, a range of time, and filters of its own. */
#pragma once

#include "cli/input.h"

#define MAX_SIDE_FILTERS 16

/* Nanoseconds since 1970; 0 is an open end. */
struct time_range {
	const char *text; /* NULL if none was given */
	uint64_t since;
	uint64_t until;
};

/* The texts are words of the command line. */
struct side_choice {
	const char *file; /* NULL if both sides read one input */
	struct time_range range;
	const char *filters[MAX_SIDE_FILTERS]; /* each is KEY=VALUE, with an option's name as KEY */
	size_t filter_count;
};

/* An option's `parse`, which sets the range or adds a filter. */
int side_choice_parse(const char *text, void *field);

/* Sets the input's file and filters. A filter replaces the one for both sides, but labels add up.
 */
int side_choice_apply(const struct side_choice *choice, struct input *input);

char *side_choice_label(const struct side_choice *choice); /* to free */

/* Whether the sides have the same filters; and whether they do but for those that choose machines.
 */
bool side_choices_filter_alike(const struct side_choice *a, const struct side_choice *b);
bool side_choices_pick_alike(const struct side_choice *a, const struct side_choice *b);
