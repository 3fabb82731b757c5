/* SPDX-License-Identifier: BSD-2-Clause */
/* A private directory in which other programs run. It goes away with all that they left in it. */
#pragma once

#include "lib/base/output.h"

/* There is only one at a time. A zeroed struct is one that has not been opened. */
struct workspace {
	char *path;
	int directory;
	bool verbose; /* pass on all that the programs print */
	char *log;    /* what the last program printed */
};

#define AUTO_WORKSPACE __attribute__((cleanup(workspace_close)))

/* Until workspace_close, a signal that ends this process first removes the directory. */
int workspace_open(struct workspace *workspace, bool verbose);
void workspace_close(struct workspace *workspace);

/* A program's path and its arguments. A zeroed struct is an empty command. */
struct command {
	char **words;
	size_t count;
};

#define AUTO_COMMAND __attribute__((cleanup(command_clear)))

void command_add(struct command *command, const char *format, ...) PRINTF(2, 3);
void command_add_all(struct command *command, const char *const *words); /* up to a NULL */
void command_clear(struct command *command);

/* Shows the command, and runs it in the workspace. A failure has the program's own complaint. */
int workspace_run(struct workspace *workspace, const struct command *command);

/* Gives the path, to free, of a file in the workspace. */
char *workspace_path(const struct workspace *workspace, const char *name);

/* Copies a file of the workspace to the output, and commits that. */
int workspace_deliver(const struct workspace *workspace, const char *name, struct output *output);
