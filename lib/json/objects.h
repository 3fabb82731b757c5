/* SPDX-License-Identifier: BSD-2-Clause */
/* A profile's parts as JSON objects, for both the export and the socket. See docs/json.md. */
#pragma once

#include "lib/base/json.h"
#include "lib/profile/selection.h"
#include "lib/profile/threads.h"
#include "lib/profile/views.h"

#define JSON_VERSION 1

json *json_of_place(const struct location *location);
json *json_of_totals(const struct counters *counters,
		     const uint64_t losses[LOSS_COUNT] /* may be NULL */);
json *json_by_context(const uint64_t counts[CONTEXT_COUNT]);

/* These add fields to an object. */
void json_add_edge_counts(json *object, const struct profile *profile, enum branch_type type,
			  const struct edge_counts *counts);
void json_add_predictions(json *object, uint64_t mispredicted, uint64_t predicted);
void json_add_traces(json *object, const struct traces *traces);
void json_add_contexts(json *object, const struct context_counts *counts);
void json_add_sampling_config(json *object, const struct window *window);

/* These make the top-level object without its processes, and a process without its lists. */
json *json_of_selection(const struct selection *selection);
json *json_of_process(const struct listed_process *listed);

/* A process's lists, in the order of output. Each has a row in the table in lists.c. */
enum list {
	LIST_EDGES,
	LIST_RANGES,
	LIST_STACKS,
	LIST_REGISTERS,
	LIST_COUNT,
};

/* Gives the key under which the process has this list, or NULL if the list is to be left out. */
const char *json_list_name(const struct listed_process *listed, enum list list);

/*
 * An item of a list, or a part of one. An edge or a range with many callers comes in parts: first
 * the item, whose last member is `by_caller`, and then lists of further rows for that member.
 */
struct item_part {
	json *value;    /* owned by the visitor */
	size_t places;  /* how many places the value has, to tell its size */
	bool continues; /* more rows of `by_caller` follow */
};

typedef int item_visitor(struct item_part part, void *context);

/* Visits a list one item at a time, the most frequent first, as a whole list can be very large. */
int json_visit_list(const struct profile *profile, const struct listed_process *listed,
		    enum list list, item_visitor *visit, void *context);
