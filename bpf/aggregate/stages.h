/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The stages of the aggregator. Each is a global function, so the verifier checks it only once. */
#pragma once

#include "bpf/aggregate/records.h"

/* Counts the sample's stack, with the branches that count_entries() found in the sample. */
int count_stack(struct sample *sample, struct sample_state *state);

/* Counts one of the PMU's registers, if the sample has it. */
int count_register(struct sample *sample, struct sample_state *state, __u32 number);

/* Makes the entries of a call-stack sample its user frames. */
int frames_from_entries(struct sample *sample);

INLINE bool is_call_site(const struct entry *entry)
{
	return entry->from && entry->from < kernel_start;
}

/* Widens a span to include `time`, at either end: a recording's samples may be out of order. */
INLINE void span_extend(struct span *span, __u64 time)
{
	if (unlikely(time < span->first))
		span->first = time;
	if (likely(time >= span->last))
		span->last = time;
}
