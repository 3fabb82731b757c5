/* SPDX-License-Identifier: BSD-2-Clause */
/* The point at which the snapshot source takes its records. */
#pragma once

#include "lib/source/plan.h"

/* Fills in the plan's program, probe settings and event name from `sampling->at`. */
int probe_plan(const struct sampling *sampling, struct plan *plan);

/* The link is the caller's to destroy. */
int probe_attach(const struct sampling *sampling, const struct programs *programs,
		 struct bpf_link **link);
