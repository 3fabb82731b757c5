/* SPDX-License-Identifier: BSD-2-Clause */
/* Cuts a run of bytes in a perf.data file into records, unpacking the compressed ones. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/bytes.h"

struct stream {
	int fd;
	uint64_t start;
	uint64_t end;
	bool swapped;
};

/* The header is in this machine's byte order. A negative result ends the walk. */
typedef int record_visitor(const struct perf_event_header *header, struct cursor body,
			   void *context);

/* Returns 0 for a whole stream, and 1 for one that breaks off, after visiting what was whole. */
int stream_walk(const struct stream *stream, record_visitor *visit, void *context);
