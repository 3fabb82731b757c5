/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Lists which of a daemon's original windows a stored window is the sum of. Together with the host
 * and the boot id, this tells whether two stored windows hold the same samples.
 */
#pragma once

#include "lib/base/bytes.h"

/*
 * A part is the window with one sequence number. Format 1 kept only the first and last number of a
 * merged window, so a wider part stands for all windows between the two that were sampled alike.
 */
struct part {
	uint64_t first;
	uint64_t last;
};

/* A list of parts in ascending order, without overlap. It starts zeroed. */
struct parts {
	struct part *items;
	size_t count;
};

void parts_clear(struct parts *parts);
#define AUTO_PARTS __attribute__((cleanup(parts_clear)))

/* Adds parts that `into` does not hold. */
void parts_add(struct parts *into, const struct parts *parts);

void parts_encode(const struct parts *parts, struct buffer *out);
bool parts_decode(struct cursor in, struct parts *parts); /* gives false if they are damaged */

enum overlap {
	OVERLAP_NONE,
	OVERLAP_SOME,
	OVERLAP_ALL,
};

/* Tells how much of `inner` is in `outer`. The flag says if their windows were sampled alike. */
enum overlap parts_overlap(const struct parts *outer, const struct parts *inner,
			   bool same_sampling_config);
