/* SPDX-License-Identifier: BSD-2-Clause */
/* A diff, for people and for programs. */
#pragma once

#include "lib/diff/diff.h"

struct diff_settings {
	const char *labels[SIDE_COUNT]; /* what the user called the sides */
	uint64_t limit;                 /* the most rows of each table; JSON has them all */
};

void diff_print(const struct diff *diff, const struct diff_settings *settings, FILE *out);
void diff_print_json(const struct diff *diff, const struct diff_settings *settings, FILE *out);

/* The name of the function or branch that changed, printable and to free. */
char *change_name(const struct change *change);
char *time_change_name(const struct time_change *change);
