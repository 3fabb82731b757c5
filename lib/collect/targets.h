/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells BPF whose samples are wanted, and learns from /proc about those that already run. */
#pragma once

#include "lib/kernel/programs.h"
#include "lib/process/tracker.h"
#include "lib/source/sampling.h"

/* Sets BPF's scope and makes the tracker. Start the side band first, or a process may be missed. */
int targets_find(const struct target *target, const struct programs *programs,
		 struct tracker **tracker);
