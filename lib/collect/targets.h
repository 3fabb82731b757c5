/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells BPF whose samples are wanted, and learns from /proc about those that already run. */
#pragma once

#include "lib/kernel/programs.h"
#include "lib/process/tracker.h"
#include "lib/source/sampling.h"

/* Makes the tracker. The side band must be on already, so that nothing falls between the two. */
int targets_find(const struct target *target, const struct programs *programs,
		 struct tracker **tracker);
