/* SPDX-License-Identifier: BSD-2-Clause */
/* The container of a recording: a file, a pipe's bytes, or the directory of `--threads`. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/bytes.h"
#include "lib/import/recording.h"

/* A run of records in one file. stream_walk cuts it up, and unpacks the compressed ones. */
struct stream {
	int fd;
	uint64_t start;
	uint64_t end;
	uint64_t middle; /* where a walk can begin halfway; 0 until one with progress has got there
			  */
	bool swapped;
};

/* The header is in this machine's byte order. A negative result ends the walk. */
typedef int record_visitor(const struct perf_event_header *header, struct cursor body,
			   void *context);

/* Returns 0 for a whole stream, and 1 for one that breaks off, after visiting what was whole. */
int stream_walk(struct stream *stream, bool shows_progress, record_visitor *visit, void *context);

struct perf_file {
	struct recording recording;
	struct stream *streams;
	size_t stream_count;
	struct digest identity; /* the same for every copy of the recording */
	uint64_t written_at;    /* nanoseconds since 1970; for a pipe, the time of its end */
	bool cut_short;

	bool has_parts; /* the header says that the samples are in data.0, data.1 and so on */
	uint64_t parts_found;
	uint64_t first_missing_part;
};

/* "-" is standard input. A pipe or a gzip file is first copied to a temporary file. */
int perf_file_open(const char *path, struct perf_file **result);
void perf_file_free(struct perf_file *file);
DEFINE_CLEANUP(struct perf_file *, perf_file_free);

/*
 * Visits every whole record, as a stage of the progress line. It can be called again. A walk
 * without a stage changes nothing, so it can run beside another.
 */
int perf_file_walk(struct perf_file *file, const char *stage, record_visitor *visit, void *context);
