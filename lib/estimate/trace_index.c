/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/estimate/trace_index.h"

#include "lib/profile/whole_traces.h"

/* Positions have 32 bits. So many traces would take 16 GiB, which no bound on them allows. */
#define MAX_TRACES (UINT32_MAX / SAMPLE_MAX_ENTRIES)

static uint32_t add_edge(struct trace_index *index, const struct profile *profile,
			 const struct process *process, const struct trace_edge_key *edge)
{
	struct traced_edge traced = {
		{ site_of_place(process, edge->from), site_of_place(process, edge->to) },
		dict_number(&profile->processes, process),
		edge->from,
		edge->type,
	};
	uint32_t known = index->edges.count, number = dict_add(&index->edges, &traced.key);

	if (number == known)
		*(struct traced_edge *)dict_row(&index->edges, number) = traced;
	return number;
}

static void add_process(struct trace_index *index, const struct profile *profile,
			const struct process *process)
{
	/* Each edge's number in the index, plus one; 0 until a trace has needed it. */
	AUTO_FREE uint32_t *numbers = allocate(process->trace_edges.count, sizeof(*numbers));

	FOR_EACH(const struct whole_trace, whole, &process->traces) {
		struct indexed_trace *trace;

		if (index->traces.count == MAX_TRACES)
			return;
		trace = dict_append(&index->traces);
		trace->weight = (double)max(whole->weight, 1);
		trace->length = whole->length;
		for (size_t i = 0; i < whole->length; i++) {
			uint32_t *number = &numbers[whole->edges[i]];

			if (!*number)
				*number = 1 + add_edge(index, profile, process,
						       trace_edge_at(process, whole, i));
			trace->edges[i] = *number - 1;
		}
	}
}

struct trace_index trace_index_of(const struct profile *profile)
{
	struct trace_index index = { DICT_OF(struct traced_edge), LIST_OF(struct indexed_trace) };

	FOR_EACH(const struct process, process, &profile->processes)
		add_process(&index, profile, process);
	return index;
}

void trace_index_clear(struct trace_index *index)
{
	dict_clear(&index->edges);
	dict_clear(&index->traces);
}
