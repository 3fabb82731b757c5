/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The set of a fleet's windows and processes that a filter takes. It is settled first and sent
 * along with each query, so windows that arrive meanwhile are in none of the answers.
 */
#pragma once

#include "lib/fleet/clickhouse.h"
#include "lib/profile/filter.h"

/* What a fleet can be filtered by, beside a struct filter. A zeroed one takes everything. */
struct fleet_scope {
	struct fleet_list hosts;  /* a window must be from one of these, if any are given */
	struct fleet_list labels; /* a window must have all of these */
};

struct known_binary {
	uint64_t key; /* the binary's binary_fleet_id */
	struct binary binary;
};

struct window_set {
	struct clickhouse *server;
	uint64_t first_time, last_time;
	struct id_set uploads;   /* the id of the one upload that counts for each window */
	struct id_set processes; /* upload ^ process for each process, if `picked` */
	bool picked;
	bool has_threads;     /* the table of processes has the column `thread` */
	struct dict binaries; /* the struct known_binary that the processes ran */
};

#define AUTO_WINDOW_SET __attribute__((cleanup(window_set_clear)))

int window_set_choose(struct window_set *chosen, struct clickhouse *server,
		      const struct filter *filter, const struct fleet_scope *scope);
void window_set_clear(struct window_set *chosen);

/* An empty id_set, which a query's SQL refers to as "wanted". */
#define WANTED_SET ((struct id_set){ .name = "wanted" })

/* Leaves only the processes that were seen in one of these binaries. */
int window_set_narrow(struct window_set *chosen, const struct id_set *wanted);

struct window_query {
	const char *columns;
	const char *table;
	const char *arrays;    /* columns to unroll side by side with ARRAY JOIN; or NULL */
	const char *condition; /* a test of a row's key, applied before the unrolling; or NULL */
	const char *rest;      /* WHERE, GROUP BY and so on; or NULL */
	const struct id_set *wanted;
	const struct id_set *examples;
	bool sums; /* the query sums, so a row that was sent twice must be read only once */
};

/* Runs a query on the chosen rows of the table of windows, of processes or of a kind of record. */
int window_set_select(const struct window_set *chosen, const struct window_query *query,
		      row_visitor *visit, void *context);

/* Runs a query on the rows of query->wanted's binaries, in the table of binaries or of symbols. */
int window_set_select_names(const struct window_set *chosen, const struct window_query *query,
			    row_visitor *visit, void *context);

/* A visitor that adds a row's one number to a struct id_set. */
void collect_id(struct cursor *row, void *context);
