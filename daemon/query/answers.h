/* SPDX-License-Identifier: BSD-2-Clause */
/* The work of a query, which runs in a worker whose WORKER_FD is the client's socket. */
#pragma once

#include "daemon/history/history.h"
#include "daemon/query/query.h"

/* By these exit codes, a worker tells which limit ended it. */
enum {
	QUERY_EXIT_MEMORY = 64, /* the worker ended between pieces, so the connection can go on */
	QUERY_EXIT_STALLED,
};

struct query_task {
	struct query *query;
	const struct history *history;
	const struct window *window; /* names the source in an answer that has no samples */
	const char *boot_id;
	uint64_t memory;
};

/* The worker's function, for a struct query_task. */
int query_answer(void *task);
