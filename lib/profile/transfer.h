/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds the counts of one profile's processes to processes of another, in the detail asked for. */
#pragma once

#include "lib/profile/detail.h"
#include "lib/profile/stack_functions.h"
#include "lib/profile/whole_traces.h"

/* Fill in the first seven fields, and zero the others. `from` may gain binaries meanwhile. */
struct transfer {
	struct profile *into; /* NULL if the sums are to refer to the binaries of `from` */
	const struct profile *from;
	struct detail detail;
	const struct frequent_stacks *frequent; /* for STACKS_FREQUENT; NULL keeps every stack */
	struct trace_draw *draw;                /* NULL keeps every whole trace */
	bool hide_kernel;
	uint64_t weight; /* multiplies every count */

	struct transferred_binary *binaries;
	size_t binary_count;
};

/*
 * Adds the counters and records of `process` to `into`. If that is the sum of a program, code goes
 * by its file's own addresses. The rows of `process` need no index.
 */
void transfer_counts(struct transfer *transfer, struct process *into,
		     const struct process *process);

/* Gives the binaries the symbols that the added places lie in, and frees the transfer's memory. */
void transfer_finish(struct transfer *transfer);
