/* SPDX-License-Identifier: BSD-2-Clause */
/* The forked workers that open files for name_reader.h, and the handling of their reports. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/naming/jit.h"
#include "lib/naming/name_cache.h"

/* One worker holds this many binaries open, with their debug files, before it is sealed. */
#define NAME_JOB_BINARIES 128

/* A debug file is found by what its binary says, so a stripped binary takes a second worker. */
enum progress {
	PROGRESS_NONE,
	PROGRESS_IDENTIFIED,
	PROGRESS_DONE,
};

struct name_job {
	const struct profile *profile;
	const struct offsets *offsets; /* indexed by binary, like `progress` */
	enum progress *progress;
	struct dict *cache;
	struct jit *jit;
	uint64_t recorded_at; /* as for locate_binary */
	uint64_t started_at;
	uint32_t binaries[NAME_JOB_BINARIES];
	size_t count;
};

/* The forked worker's function: it opens the files, and has them read. */
int name_job_run(void *job);

/*
 * Adds a worker's report to the cache and the progress, trusting none of it. Returns the index in
 * `binaries` of the one that the worker did not get past, or `count` if it finished.
 */
#define READER_NOT_STARTED SIZE_MAX /* the result if no file is to blame */
size_t name_job_apply(const struct name_job *job, const struct buffer *report);

/*
 * For job_start_answer: reads all the functions of one binary, into bytes for packed_names_find.
 * Fails with -ESRCH if the file cannot be opened, and with -EFBIG if it has too many names.
 */
int name_job_read_table(void *binary, struct buffer *packed);
