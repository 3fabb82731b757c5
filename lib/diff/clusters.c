/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/diff/clusters.h"

/* No real trace passes so many branches. The limit keeps the work on any file linear. */
#define MAX_RUNS_IN_TRACE 2048

struct edge_bounds {
	uint32_t from_target; /* the first cluster at or after the edge's target */
	uint32_t past_source; /* the first after its source */
	uint32_t source;      /* the source's own, or NO_ROW */
};

/* The sums of squares and products grow by what this run adds to its trace's part. */
static void add_run(struct cluster *cluster, uint32_t trace, double weight, bool taken)
{
	if (!cluster->traces || cluster->last_trace != trace) {
		cluster->traces++;
		cluster->last_trace = trace;
		cluster->last_weight = cluster->last_taken = 0;
	}
	cluster->runs++;
	cluster->weight += weight;
	cluster->squares += weight * (2 * cluster->last_weight + weight);
	cluster->products += weight * cluster->last_taken;
	cluster->last_weight += weight;
	if (!taken)
		return;

	cluster->taken += weight;
	cluster->taken_squares += weight * (2 * cluster->last_taken + weight);
	cluster->products += weight * cluster->last_weight;
	cluster->last_taken += weight;
}

static void add_trace(struct cluster *clusters, const struct edge_bounds *bounds,
		      const struct trace_index *index, uint32_t number)
{
	const struct indexed_trace *trace = trace_index_trace(index, number);
	size_t runs = 0;

	for (uint32_t age = 1; age < trace->length && runs < MAX_RUNS_IN_TRACE; age++) {
		uint32_t before = trace->edges[age - 1], edge = trace->edges[age];

		if (!edges_have_range(trace_index_edge(index, before),
				      trace_index_edge(index, edge)))
			continue;
		for (uint32_t i = bounds[before].from_target; i < bounds[edge].past_source; i++) {
			add_run(&clusters[i], number, trace->weight, i == bounds[edge].source);
			runs++;
		}
	}
}

void clusters_measure(struct dict *clusters, const struct trace_index *index)
{
	AUTO_FREE struct edge_bounds *bounds = allocate(index->edges.count, sizeof(*bounds));

	dict_sort(clusters, site_order);
	FOR_EACH(const struct traced_edge, edge, &index->edges) {
		struct site past = site_moved(edge->key.from, edge->key.from.offset + 1);

		bounds[dict_number(&index->edges, edge)] =
			(struct edge_bounds){ first_at_site(clusters, &edge->key.to),
					      first_at_site(clusters, &past),
					      dict_find(clusters, &edge->key.from) };
	}
	for (uint32_t trace = 0; trace < index->traces.count; trace++)
		add_trace(clusters->rows, bounds, index, trace);
}

double weights_dispersion(const struct trace_index *index)
{
	double count = 0, sum = 0, squares = 0;

	FOR_EACH(const struct indexed_trace, trace, &index->traces) {
		count += trace->length;
		sum += trace->length * trace->weight;
		squares += trace->length * trace->weight * trace->weight;
	}
	return sum > 0 ? squares * count / (sum * sum) : 1;
}
