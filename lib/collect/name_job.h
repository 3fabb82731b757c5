/* SPDX-License-Identifier: BSD-2-Clause */
/* Both ends of the worker that reads a profile's binaries: what it does, and what it reports. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/profile/profile.h"

/* Each is held open from before the worker gives up its privileges. */
#define NAME_JOB_BINARIES 256

struct name_job {
	struct profile *profile;
	uint64_t recorded_at; /* as for locate_binary */
	uint32_t binaries[NAME_JOB_BINARIES];
	size_t count;
};

/* The worker's function. */
int name_job_run(void *job);

/*
 * Takes a worker's report into the profile, trusting none of it. Gives the index in the job of the
 * binary that the worker did not get past, or the job's count if it finished, and sets `done` for
 * those that need no second try.
 */
size_t name_job_apply(const struct name_job *job, struct cursor report, bool *done);
