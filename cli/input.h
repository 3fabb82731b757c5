/* SPDX-License-Identifier: BSD-2-Clause */
/* The INPUT of the commands that read a profile: a file, the daemon or a fleet, and a filter. */
#pragma once

#include "lib/fleet/choice.h"
#include "lib/optimize/subject.h"
#include "lib/profile/selection.h"

#define INPUT_SYNOPSIS "[-i FILE | --socket PATH | --fleet URL] [FILTER...]"

/* How long a command waits for each of a fleet's answers. */
#define FLEET_PATIENCE (30 * MINUTE)

struct input {
	char file[OPTION_TEXT_SIZE];
	char socket[OPTION_TEXT_SIZE];
	char symbols[OPTION_TEXT_SIZE];
	bool lines;        /* a command that always needs lines sets this before input_load */
	bool may_be_empty; /* so that no further query is made to explain that */
	struct filter filter;
	struct fleet_address fleet;
	struct fleet_scope scope;
};

extern const struct option_spec input_options[];
extern const struct option_spec input_fleet_options[];
extern const struct option_spec scope_options[]; /* for a struct fleet_scope */

#define LOCAL_INPUT_GROUPS(input)                                                                  \
	{ .specs = input_options, .settings = (input) },                                           \
	{                                                                                          \
		.specs = filter_options, .settings = &(input)->filter                              \
	}

/* clang-format off */
#define INPUT_GROUPS(input)                                                                        \
	LOCAL_INPUT_GROUPS(input),                                                                 \
	{ .specs = input_fleet_options, .settings = (input) },                                     \
	{ .specs = scope_options, .settings = &(input)->scope },                                   \
	{ .specs = fleet_access_options, .settings = &(input)->fleet }
/* clang-format on */

/* Exits if its options contradict each other. */
void input_check(const struct usage *usage, const struct input *input);

/* Parses a command that takes options only, and checks the input's. Exits on a mistake. */
void input_parse(const struct usage *usage, const struct option_group *groups,
		 const struct input *input, int argc, char **argv);

/* Likewise, but there may be one operand. Gives it, or NULL. */
const char *input_parse_with_operand(const struct usage *usage, const struct option_group *groups,
				     const struct input *input, int argc, char **argv);

/* If the filters leave nothing, a warning says which of them did it. */
int input_load(const struct input *input, struct selection *selection);

/* The same for an optimizer: what does not concern the subject, and the sum, may be left out. */
int input_load_binary(const struct input *input, const struct subject *subject, bool by_caller,
		      struct selection *selection);

/* Says what a reading had to leave out of the file, if it met damage. */
struct store;
void warn_of_damage(const struct store *store, const char *path);
