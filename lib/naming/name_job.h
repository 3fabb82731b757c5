/* SPDX-License-Identifier: BSD-2-Clause */
/* The forked workers that open files for name_reader.h, and the handling of their reports. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/naming/name_cache.h"

/* Each is held open, with its debug files, from before the worker gives up its privileges. */
#define NAME_JOB_BINARIES 128

/* A debug file is sought by what its binary says, so a stripped one takes a second worker. */
enum progress {
	PROGRESS_NONE,
	PROGRESS_IDENTIFIED,
	PROGRESS_DONE,
};

struct name_job {
	const struct profile *profile;
	const struct offsets *offsets; /* by binary, as is the next */
	enum progress *progress;
	struct dict *cache;
	uint64_t recorded_at; /* as for locate_binary */
	uint64_t started_at;
	uint32_t binaries[NAME_JOB_BINARIES];
	size_t count;
};

/* The forked worker's function: it opens the files, and has them read. */
int name_job_run(void *job);

/*
 * Takes a worker's report into the cache and the progress, trusting none of it. Gives the index in
 * the job of the binary that the worker did not get past, or the job's count if it finished.
 */
size_t name_job_apply(const struct name_job *job, const struct buffer *report);

/*
 * For job_start_answer: reads all the functions of one binary, into bytes for take_reading. Fails
 * with -ESRCH if the file cannot be opened, and with -EFBIG if it has too many names.
 */
int name_job_read_table(void *binary, struct buffer *table);
