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

	/* The same two for the runs that were taken, and the sum of each trace's product of both.
	 */
	double taken, taken_squares, products;

	uint32_t last_trace;
	double last_weight, last_taken;
};

/* Fills a dict of struct cluster that so far has only keys. It sorts the dict. */
void clusters_measure(struct dict *clusters, const struct trace_index *index);

/* How many equal traces would say as much about the branch. A trace must have run it. */
static inline double cluster_traces(const struct cluster *cluster)
{
	return cluster->weight * cluster->weight / cluster->squares;
}

/* How many of the branch's runs count as one. */
static inline double cluster_repeats(const struct cluster *cluster)
{
	return (double)cluster->runs / cluster_traces(cluster);
}

/*
 * How much the traces disagree on the branch's direction: 1 if each goes only one way, and near 0
 * if all have the same mix. It is 0 too if all runs went one way.
 */
static inline double cluster_disagreement(const struct cluster *cluster)
{
	double rate = cluster->taken / cluster->weight;
	double most = rate * (1 - rate) * cluster->squares;
	double seen = cluster->taken_squares - 2 * rate * cluster->products +
		      rate * rate * cluster->squares;

	return most > 0 ? seen / most : 0;
}

/* By what factor unequal weights alone raise the variance of a figure; 1 without traces. */
double weights_dispersion(const struct trace_index *index);
