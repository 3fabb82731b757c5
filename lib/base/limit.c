/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/base/limit.h"

const char *const limit_names[LIMIT_COUNT] = {
	[LIMIT_OVERHEAD_BUDGET] = "overhead_budget",
	[LIMIT_TABLES] = "tables",
	[LIMIT_PROCESS_SHARE] = "process_share",
	[LIMIT_TRACKER_MEMORY] = "tracker_memory",
	[LIMIT_MAPPINGS] = "mappings",
	[LIMIT_STALLED_SCANS] = "stalled_scans",
	[LIMIT_UNWIND_MEMORY] = "unwind_memory",
	[LIMIT_UNWIND_FILES] = "unwind_files",
	[LIMIT_UNWIND_QUEUE] = "unwind_queue",
	[LIMIT_NAMING_QUEUE] = "naming_queue",
	[LIMIT_NAME_CACHE] = "name_cache",
	[LIMIT_JIT_NAMES] = "jit_names",
	[LIMIT_SHUNNED_FILES] = "shunned_files",
	[LIMIT_PROCESS_LABELS] = "process_labels",
	[LIMIT_THREAD_NAMES] = "thread_names",
	[LIMIT_OPEN_WINDOW] = "open_window",
	[LIMIT_UNWRITTEN_WINDOWS] = "unwritten_windows",
	[LIMIT_UNWRITTEN_ROWS] = "unwritten_rows",
	[LIMIT_WRITER_TIME] = "writer_time",
	[LIMIT_HISTORY_SIZE] = "history_size",
	[LIMIT_SERIES] = "series",
	[LIMIT_CAPTURES] = "captures",
	[LIMIT_SOCKET_CONNECTIONS] = "socket_connections",
	[LIMIT_REQUEST_SIZE] = "request_size",
	[LIMIT_LARGE_REQUESTS] = "large_requests",
	[LIMIT_CLIENT_TIME] = "client_time",
	[LIMIT_QUERIES] = "queries",
	[LIMIT_QUERY_MEMORY] = "query_memory",
	[LIMIT_QUERY_TIME] = "query_time",
	[LIMIT_HTTP_CONNECTIONS] = "http_connections",
	[LIMIT_HTTP_MEMORY] = "http_memory",
	[LIMIT_PPROF_REQUESTS] = "pprof_requests",
	[LIMIT_PPROF_ROWS] = "pprof_rows",
};

static _Atomic uint64_t counts[LIMIT_COUNT];

void limit_reached_times(enum limit limit, uint64_t times)
{
	counts[limit] += times;
}

void limit_reached(enum limit limit)
{
	limit_reached_times(limit, 1);
}

uint64_t limit_count(enum limit limit)
{
	return counts[limit];
}
