/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The time limit of a stack. */
#pragma once

#include "bpf/common/kernel.h"

#define NO_TIME_LIMIT (~0ULL)

extern __u32 nmi_budget_ran_out;

/*
 * Returns the nanoseconds that a stack may take from the start of its sample. `own_sum` is what
 * this CPU's stacks have added to the kernel's sum, and stands in where that cannot be read.
 */
__u64 unwind_time_allowed(__u64 own_sum);
