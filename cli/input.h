/* SPDX-License-Identifier: BSD-2-Clause */
/* The INPUT of the commands that read a profile: a file or the daemon, and a filter. */
#pragma once

#include "lib/profile/filter.h"
#include "lib/profile/selection.h"

struct input {
	char file[OPTION_TEXT_SIZE];
	char socket[OPTION_TEXT_SIZE];
	char symbols[OPTION_TEXT_SIZE];
	bool lines;        /* a command that always needs lines sets this before input_load */
	bool may_be_empty; /* so that no further query is made to explain that */
	struct filter filter;
};

extern const struct option_spec input_options[];

#define INPUT_GROUPS(input)                                                                        \
	{ .specs = input_options, .settings = (input) },                                           \
	{                                                                                          \
		.specs = filter_options, .settings = &(input)->filter                              \
	}

/* Parses a command that takes options only, and checks the input's. Exits on a mistake. */
void input_parse(const struct usage *usage, const struct option_group *groups,
		 const struct input *input, int argc, char **argv);

/* Likewise, but there may be one operand. Gives it, or NULL. */
const char *input_parse_with_operand(const struct usage *usage, const struct option_group *groups,
				     const struct input *input, int argc, char **argv);

/* If the filters leave nothing, a warning says which of them did it. */
int input_load(const struct input *input, struct selection *selection);

/* The same, but the daemon need send only the processes that ran this build id, if there are any.
 */
int input_load_binary(const struct input *input, const char *build_id, struct selection *selection);
