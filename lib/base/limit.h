/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Counts how often each table, cache and queue of this process was found full. docs/operations.md
 * states each one's size, and what follows.
 */
#pragma once

#include "lib/base/base.h"

enum limit {
	LIMIT_OVERHEAD_BUDGET,
	LIMIT_TABLES,
	LIMIT_PROCESS_SHARE,
	LIMIT_TRACKER_MEMORY,
	LIMIT_MAPPINGS,
	LIMIT_STALLED_SCANS,
	LIMIT_UNWIND_MEMORY,
	LIMIT_UNWIND_FILES,
	LIMIT_UNWIND_QUEUE,
	LIMIT_NAMING_QUEUE,
	LIMIT_NAME_CACHE,
	LIMIT_JIT_NAMES,
	LIMIT_SHUNNED_FILES,
	LIMIT_PROCESS_LABELS,
	LIMIT_THREAD_NAMES,
	LIMIT_OPEN_WINDOW,
	LIMIT_UNWRITTEN_WINDOWS,
	LIMIT_UNWRITTEN_ROWS,
	LIMIT_WRITER_TIME,
	LIMIT_HISTORY_SIZE,
	LIMIT_SERIES,
	LIMIT_CAPTURES,
	LIMIT_SOCKET_CONNECTIONS,
	LIMIT_REQUEST_SIZE,
	LIMIT_LARGE_REQUESTS,
	LIMIT_CLIENT_TIME,
	LIMIT_QUERIES,
	LIMIT_QUERY_MEMORY,
	LIMIT_QUERY_TIME,
	LIMIT_HTTP_CONNECTIONS,
	LIMIT_HTTP_MEMORY,
	LIMIT_PPROF_REQUESTS,
	LIMIT_PPROF_ROWS,
	LIMIT_COUNT,
};

extern const char *const limit_names[LIMIT_COUNT];

/* Any thread may call these. A count made in a worker does not reach the main process. */
void limit_reached(enum limit limit);
void limit_reached_times(enum limit limit, uint64_t times);

uint64_t limit_count(enum limit limit);
