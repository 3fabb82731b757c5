/* SPDX-License-Identifier: BSD-2-Clause */
/* The command that `record` runs. It is held back from its exec until sampling is ready. */
#pragma once

#include <signal.h>

#include "lib/base/base.h"

struct child {
	pid_t pid;   /* 0 once it has been waited for */
	int channel; /* a byte on it lets the child go; an errno comes back if the exec fails */
	const char *name;
};

/*
 * Call it before anything changes this process's signal mask or limits. The command's standard
 * output is `out`.
 */
int child_prepare(struct child *child, char **argv, int out);

/* Returns when the command is running, or has failed to. */
int child_release(struct child *child);

/* Waits for its end, and gives the exit status that a shell would. */
int child_wait(struct child *child);

/* Ends a child that was never released. */
void child_dismiss(struct child *child);
