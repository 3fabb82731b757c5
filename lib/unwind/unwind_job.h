/* SPDX-License-Identifier: BSD-2-Clause */
/* Both ends of the worker that makes one file's unwind table. */
#pragma once

#include <sys/types.h>

#include "lib/base/bytes.h"
#include "lib/unwind/unwind_store.h"

struct unwind_job {
	struct unwind_request request;
	pid_t pid; /* 0 when no worker runs */
	int fd;    /* readable when the worker has more to say */
	struct buffer unread;
	bool opened;
	bool reserved;
	uint32_t pages;
	uint32_t pages_stored;
};

int unwind_job_start(struct unwind_job *job, const struct unwind_request *request);

/*
 * Takes a little of the table into the store, trusting none of it. Gives 1 once all of it is there,
 * 0 until then, and -ESRCH if the process or its file was gone before it could be opened.
 */
int unwind_job_receive(struct unwind_job *job, struct unwind_store *store);

/* Does not wait for the worker. */
void unwind_job_end(struct unwind_job *job);
