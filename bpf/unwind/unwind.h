/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The user-stack unwinder as the sources see it. */
#pragma once

#include <linux/bpf_perf_event.h>

#include "bpf/common/kernel.h"
#include "sample.h"

/*
 * Puts the current thread's user frames after the sample's kernel frames, and marks the sample if
 * they stop early. Without `with_callers` it takes the innermost frame, and reads no user memory.
 */
int unwind_user_stack(struct bpf_perf_event_data *context, struct sample *sample, int with_callers);

/* unwind_user_stack for a probe, whose program has no interrupted registers. */
int unwind_at_probe(struct sample *sample);
