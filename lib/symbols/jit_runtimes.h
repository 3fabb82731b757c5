/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtimes that generate code, and what makes each name that code and keep its stacks whole. */
#pragma once

#include "lib/base/base.h"

struct jit_runtime {
	const char *name;
	const char *files[3]; /* a process is this runtime's if it ran a file of such a name */
	const char *program;  /* it takes `value` as flags; NULL if `value` is no list of flags */
	const char *variable;
	const char *value;
};

/* The list ends with a row that has no name. */
extern const struct jit_runtime jit_runtimes[];

/* Sets the runtime's variable in this process's environment. The user's own settings win. */
void jit_runtime_prepare(const struct jit_runtime *runtime);
