/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells BPF whose samples are wanted, and learns from /proc about those that already run. */
#pragma once

#include "lib/collect/aggregator.h"
#include "lib/collect/sampling.h"
#include "lib/collect/tracker.h"

/* Makes the tracker. The side band must be on already, so that nothing falls between the two. */
int targets_find(const struct target *target, struct aggregator *aggregator,
		 struct tracker **tracker);
