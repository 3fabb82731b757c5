/* SPDX-License-Identifier: BSD-2-Clause */
/* The command that `record` runs. It is held back from its exec until sampling is ready. */
#pragma once

#include "lib/base/base.h"

struct child {
	pid_t pid;   /* 0 once it has been waited for */
	int channel; /* writing a byte starts the exec; an errno comes back if it fails */
	const char *name;
};

/*
 * Forks the child, with `out` as its standard output. Call it before anything changes this
 * process's signal mask or limits.
 */
int child_prepare(struct child *child, char **argv, int out);

/* Lets the child exec, and returns when the command is running or has failed to start. */
int child_release(struct child *child);

/* Waits for the child to end, and gives the exit status that a shell would. */
int child_wait(struct child *child);

/* Ends a child that was never released. */
void child_cancel(struct child *child);
