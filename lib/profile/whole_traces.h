/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A bounded sample of whole look-ahead traces. Counts lose the order of branches, and how well a
 * branch can be predicted depends on that order.
 *
 * Where traces are left out, the others gain their weight. So the weights of any sum of samples are
 * still in proportion to how often each path ran.
 */
#pragma once

#include "lib/profile/profile.h"

/* How many traces are kept for each program. */
#define TRACES_IN_PROFILE 12000 /* in a profile file, a capture, or an answer to a query */
#define TRACES_IN_WINDOW 1200   /* in a window of the daemon's continuous source */
#define TRACES_IN_UPLOAD 64     /* in a window of a fleet */

static inline double traces_in_history(const struct window *window)
{
	return window->sampling_config.capture ? TRACES_IN_PROFILE : TRACES_IN_WINDOW;
}

/* The traces of all programs together, in an answer that has less than every detail. */
#define TRACES_IN_ANSWER (2 * TRACES_IN_PROFILE)

/* A taken branch of a process's traces. */
struct trace_edge {
	struct trace_edge_key {
		uint32_t from; /* a place */
		uint32_t to;
		uint32_t type; /* enum branch_type */
	} key;
};

/* Taken branches that followed one another, with only straight code between them. */
struct whole_trace {
	uint64_t weight; /* on the scale of the steps' weights */
	uint64_t length;
	uint32_t edges[SAMPLE_MAX_ENTRIES]; /* rows of the process's trace_edges, oldest first */
};

static inline const struct trace_edge_key *
trace_edge_at(const struct process *process, const struct whole_trace *trace, size_t position)
{
	return dict_row(&process->trace_edges, trace->edges[position]);
}

/* Draws evenly from the traces of one process after another. It starts zeroed. */
struct trace_draw {
	double quota;  /* how many traces the next process may give; set before each */
	double credit; /* the part of a trace that is owed to the earlier processes */
};

struct drawn_trace {
	const struct whole_trace *trace;
	uint64_t weight;
};

/* Gives a list of struct drawn_trace, which the caller clears. A NULL draw takes every trace. */
struct dict whole_traces_draw(const struct process *process, struct trace_draw *draw);

/* Adds traces that were drawn from `process`. `places` has the numbers of its places in `into`. */
void whole_traces_add(struct process *into, const struct process *process, const struct dict *drawn,
		      const uint32_t *places, uint64_t weight);

/* Shares `limit` among each program's processes, by their samples. Free the array of quotas. */
double *whole_traces_quotas(const struct profile *profile, double limit);

/* Leaves each process its quota. */
void whole_traces_bound(struct profile *profile, double limit);
