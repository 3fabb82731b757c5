/* SPDX-License-Identifier: BSD-2-Clause */
/* What tells executions of one step apart. Shared by BPF and user space. */
#pragma once

/*
 * Flags and the histogram bucket are part of a step's key rather than counters beside it. Counting
 * a step is then one lookup, and a source pays nothing for what it does not report.
 *
 * Profile files hold these bits: add new ones only.
 */
enum step_trait {
	TRAIT_TYPE_MASK = 0xf, /* enum branch_type */
	TRAIT_MISPREDICTED = 1 << 4,
	TRAIT_PREDICTED = 1 << 5,
	TRAIT_IN_TRANSACTION = 1 << 6,
	TRAIT_ABORTED = 1 << 7,
	TRAIT_TIMED = 1 << 8, /* the edge's entry had cycles */
	TRAIT_BUCKET_SHIFT = 9,
	TRAIT_BUCKET_MASK = 0x1f << TRAIT_BUCKET_SHIFT, /* the range's cycles */
	TRAIT_COUNTED = 1 << 14,                        /* the range has branch counters */
	TRAIT_COUNTERS_SHIFT = 15,
	TRAIT_COUNTERS_MASK = 0xff << TRAIT_COUNTERS_SHIFT,
	TRAITS_OF_RANGE = TRAIT_BUCKET_MASK | TRAIT_COUNTED | TRAIT_COUNTERS_MASK,
	TRAIT_WEIGHED = 1 << 23, /* a look-ahead step, which has a weight in place of cycles */
};

/* Bucket n, from 1 to 16, holds 2^(n-1) to 2^n - 1 cycles. */
#define BUCKET_UNKNOWN 0
#define BUCKET_SATURATED 17
#define BUCKET_COUNT 18

#define TRAIT_BUCKET(traits) (((traits)&TRAIT_BUCKET_MASK) >> TRAIT_BUCKET_SHIFT)
