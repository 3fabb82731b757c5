/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the two halves of the snapshot source share: taking a record, and removing the probe. */
#pragma once

#include "bpf/sources/capture.h"

/* The kernel stack is walked to this index, which leaves room for a function and its caller. */
#define FIRST_WALKED_FRAME 2
#define MAX_WALKED_FRAMES (SAMPLE_MAX_FRAMES / 2 - FIRST_WALKED_FRAME)

/* A function begins with the call that ftrace patches in, or with an endbr64 and then that call. */
#define CALL_SIZE 5
#define ENDBR_SIZE 4

extern const volatile struct probe_settings probe;

/* Whether a frame is at the probed function's patched call, before any of its own code. */
INLINE bool is_at_patch_site(__u64 address)
{
	return address - probe.start <= ENDBR_SIZE + CALL_SIZE;
}

/*
 * Turns the walked frames into the kernel stack that the probed code would have had without the
 * probe. `caller` is the probed function's return address, and 0 at a tracepoint.
 */
int probe_trim_stack(struct sample *sample, __u32 walked, __u64 caller);

/* Removes the probe's own entries, and returns their number. The stack must be trimmed first. */
int probe_trim_entries(struct sample *sample);
