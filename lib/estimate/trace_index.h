/* SPDX-License-Identifier: BSD-2-Clause */
/* The whole traces of all of a profile's processes, with their edges given by site. */
#pragma once

#include "lib/analysis/site.h"

struct traced_edge {
	struct {
		struct site from, to;
	} key;
	uint32_t process; /* a process that took the edge */
	uint32_t from;    /* a place in `process` */
	enum branch_type type;
};

struct indexed_trace {
	double weight;
	uint32_t length;
	uint32_t edges[SAMPLE_MAX_ENTRIES]; /* rows of the index's edges, oldest first */
};

struct trace_index {
	struct dict edges;  /* traced_edge */
	struct dict traces; /* a list of indexed_trace */
};

struct trace_index trace_index_of(const struct profile *profile);
void trace_index_clear(struct trace_index *index);

/* A position names one edge of one trace, and the range of straight code that led up to it. */
static inline uint32_t position_of(uint32_t trace, uint32_t age)
{
	return trace * SAMPLE_MAX_ENTRIES + age;
}

static inline uint32_t position_trace(uint32_t position)
{
	return position / SAMPLE_MAX_ENTRIES;
}

/* How many taken branches the trace has before this position. */
static inline uint32_t position_age(uint32_t position)
{
	return position % SAMPLE_MAX_ENTRIES;
}

static inline const struct indexed_trace *trace_index_trace(const struct trace_index *index,
							    uint32_t number)
{
	return (const struct indexed_trace *)index->traces.rows + number;
}

static inline const struct traced_edge *trace_index_edge(const struct trace_index *index,
							 uint32_t number)
{
	return (const struct traced_edge *)index->edges.rows + number;
}

/* Whether straight code can lead from one edge to the next. A file can hold anything. */
static inline bool edges_have_range(const struct traced_edge *before,
				    const struct traced_edge *after)
{
	return sites_share_space(&before->key.to, &after->key.from) &&
	       before->key.to.offset <= after->key.from.offset;
}
