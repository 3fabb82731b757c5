/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Look-ahead: the taken branches that an interrupted thread is about to run. An architecture's
 * folder, such as x86/, holds the interpreter that finds them.
 *
 * The interpreter reads the current process's memory and never writes it. The caller must keep it
 * away from kernel-mode samples and 32-bit tasks, and must have called vma_begin_sample().
 */
#pragma once

#include "lookahead.h"
#include "sample.h"

/*
 * Fills start->work and the sample's entries (newest first), entry_count and stopped_at. Returns an
 * enum lookahead_stop or TRACE_DEVICE. Its scratch space is per CPU, so calls on one CPU must not
 * nest.
 */
int lookahead_trace(struct lookahead_start *start, struct sample *sample);
