/* SPDX-License-Identifier: BSD-2-Clause */
/* The INPUT of the commands that read a profile: a file, the daemon or a fleet, and a filter. */
#pragma once

#include "lib/fleet/window_set.h"
#include "lib/optimize/subject.h"
#include "lib/profile/selection.h"

#define INPUT_SYNOPSIS "[[-i] FILE | --socket PATH | --fleet URL] [FILTER...]"

/* How long a command waits for each of a fleet's answers. */
#define FLEET_TIMEOUT (30 * MINUTE)

struct input {
	char file[OPTION_TEXT_SIZE];
	char socket[OPTION_TEXT_SIZE];
	char symbols[OPTION_TEXT_SIZE];
	bool lines;        /* a command that always needs lines sets this before input_load */
	bool may_be_empty; /* skips the further queries that explain an empty selection */
	bool repeats; /* the input is read again and again, so skip the warning about --thread */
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

bool input_is_named(const struct input *input);

/* Whether a file is the user's or root's. One of a default name may be a stranger's, as in /tmp. */
bool is_own_file(const char *path);

/* Exits with a usage error if the input's options contradict each other. */
void input_check(const struct usage *usage, const struct input *input);

/*
 * Parses a command line and checks the input's options; a mistake exits. An operand may name the
 * profile file. If `operand` is not NULL, another is allowed, and it is stored there, or NULL if
 * there is none. With no input named and no daemon, the input is the file that `record` writes.
 */
void input_parse(const struct usage *usage, const struct option_group *groups, struct input *input,
		 int argc, char **argv, const char **operand);

/* Reads the selection. If the filters leave nothing, a warning says which of them did it. */
int input_load(const struct input *input, struct selection *selection);

/* Like input_load, for an optimizer. It may leave out other binaries, and the selection's sum. */
int input_load_binary(const struct input *input, const struct subject *subject,
		      struct selection *selection);

/* Warns of what had to be left out of the file, if reading it met damage. */
struct store;
void warn_of_damage(const struct store *store, const char *path);
