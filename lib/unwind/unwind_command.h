/* SPDX-License-Identifier: BSD-2-Clause */
/* Which files a command will run code from, as far as that can be told before it starts. */
#pragma once

#include "lib/base/base.h"

struct paths {
	char **items;
	size_t count;
};

#define AUTO_PATHS __attribute__((cleanup(paths_clear)))

void paths_clear(struct paths *paths);

/*
 * Adds the program, or a script's interpreter, and its libraries. It shows the program to the
 * dynamic linker, so use it only for a command that this process is going to run anyway.
 */
void command_list_code(const char *command, struct paths *paths);
