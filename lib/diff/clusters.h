/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How a branch's runs are spread over whole traces. The runs within one trace may all go the same
 * way, and heavy traces outweigh the others, so a weighted figure is only as sure as a smaller
 * number of independent runs. That number is Kish's effective sample size, with traces as clusters.
 */
#pragma once

#include "lib/estimate/trace_index.h"

struct cluster {
	struct site key;
	uint32_t traces; /* the traces that ran the branch, taken or not */
	uint64_t runs;
	double weight;  /* of all those runs */
	double squares; /* the sum of the squares of each trace's part of `weight` */

	uint32_t last_trace;
	double last_weight;
};

/* Fills a dict of struct cluster that so far has only keys. It sorts the dict. */
void clusters_measure(struct dict *clusters, const struct trace_index *index);

/* How many of the branch's runs count as one. A trace must have run it. */
static inline double cluster_repeats(const struct cluster *cluster)
{
	return cluster->squares * (double)cluster->runs / (cluster->weight * cluster->weight);
}

/* By what factor unequal weights alone raise the variance of a figure; 1 without traces. */
double weights_dispersion(const struct trace_index *index);
