/* SPDX-License-Identifier: BSD-2-Clause */
/* The container of a recording: a file, a pipe's bytes, or the directory of `--threads`. */
#pragma once

#include "lib/import/recording.h"
#include "lib/import/stream.h"

struct perf_file {
	struct recording recording;
	struct stream *streams;
	size_t stream_count;
	struct digest identity; /* the same for every copy of it */
	uint64_t written_at;    /* nanoseconds since 1970; for a pipe, when it ended */
	bool cut_short;

	bool has_parts; /* the header says that the samples are in data.0, data.1 and so on */
	uint64_t parts_found;
	uint64_t first_missing_part;
};

/* "-" is standard input. What cannot be read twice is first copied to a temporary file. */
int perf_file_open(const char *path, struct perf_file **result);
void perf_file_free(struct perf_file *file);
DEFINE_CLEANUP(struct perf_file *, perf_file_free);

/* Visits every whole record, as a stage of the progress line. It can be called again. */
int perf_file_walk(struct perf_file *file, const char *stage, record_visitor *visit, void *context);
