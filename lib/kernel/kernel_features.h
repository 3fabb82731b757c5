/* SPDX-License-Identifier: BSD-2-Clause */
/* What the running kernel has, found by looking: stable kernels backport freely. */
#pragma once

#include "lib/base/base.h"

bool kernel_has_function(const char *name);

/* Whether a CPU's event keeps a task's LBR call stack while the task sleeps, as from Linux 6.15. */
bool kernel_keeps_call_stacks(void);

/* The size and sign of a function's integer or pointer result; those of a long if BTF has none. */
struct result_type {
	uint32_t size; /* 0 for void */
	bool is_signed;
};

struct result_type kernel_result_type(const char *function);
