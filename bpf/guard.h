/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The device guard: a read of a device's register can have effects, so no such process is read. */
#pragma once

#include <guard.h>

#include "kernel.h"

/* The enum guard_state of the current task's address space. It asks for vetting if need be. */
int guard_state(void);

static __always_inline int guard_allows_reading(void)
{
	return guard_state() == GUARD_CLEAN;
}
