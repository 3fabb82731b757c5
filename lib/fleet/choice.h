/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which of a fleet's rows a reading is about. It is settled first and sent along with each query,
 * so windows that arrive meanwhile are in none of the answers.
 */
#pragma once

#include "lib/fleet/clickhouse.h"
#include "lib/profile/filter.h"

/* What a fleet can be filtered by, beside a struct filter. A zeroed one takes everything. */
struct fleet_scope {
	struct fleet_list hosts;  /* any of them */
	struct fleet_list labels; /* all of them */
};

struct known_binary {
	uint64_t key; /* its binary_fleet_id */
	struct binary binary;
};

struct choice {
	struct clickhouse *server;
	uint64_t first_time, last_time;
	struct id_set uploads;   /* one for each window */
	struct id_set processes; /* upload ^ process; only if `picked` */
	bool picked;
	struct dict binaries; /* that the processes were seen in */
};

#define AUTO_CHOICE __attribute__((cleanup(choice_clear)))

int choice_make(struct choice *choice, struct clickhouse *server, const struct filter *filter,
		const struct fleet_scope *scope);
void choice_clear(struct choice *choice);

/* An empty set, which queries know as "wanted". */
#define WANTED_SET ((struct id_set){ .name = "wanted" })

/* Leaves only the processes that were seen in one of these binaries. */
int choice_narrow(struct choice *choice, const struct id_set *wanted);

struct chosen_query {
	const char *columns;
	const char *table;
	const char *arrays;    /* to be unrolled side by side; or NULL */
	const char *condition; /* on a row's key, before that; or NULL */
	const char *rest;      /* WHERE, GROUP BY and so on; or NULL */
	const struct id_set *wanted;
	const struct id_set *witnesses;
	bool sums; /* so a row that was sent twice must be read once */
};

/* Asks about the chosen rows of a table of windows, processes or counts. */
int choice_select(const struct choice *choice, const struct chosen_query *query, row_visitor *visit,
		  void *context);

/* Asks about the wanted binaries in a table of names. */
int choice_select_names(const struct choice *choice, const struct chosen_query *query,
			row_visitor *visit, void *context);

/* A visitor that adds a row's one number to a struct id_set. */
void collect_id(struct cursor *row, void *context);
