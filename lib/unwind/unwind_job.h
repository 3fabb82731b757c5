/* SPDX-License-Identifier: BSD-2-Clause */
/* Both ends of the worker that makes one file's unwind table. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/process/space.h"
#include "lib/unwind/unwind_store.h"

/* How much of a table has arrived. All but the first two fields start zeroed. */
struct unwind_job {
	struct unwind_request request;
	const struct space *tracked; /* the process's recent mappings, for the worker alone */
	bool opened;                 /* the worker holds the file */
	bool reserved;               /* the store has set the pages aside */
	uint32_t pages;
	uint32_t pages_stored;
};

/* The forked worker's function. It writes nothing if it cannot open the requested file. */
int unwind_job_run(void *job);

/* Moves the worker's output into the store, trusting none of it. Returns 1 after the last page. */
int unwind_job_receive(struct unwind_job *job, struct unwind_store *store, struct cursor *unread);

/* On an overlay or on btrfs, BPF may know the file by another device and inode than these. */
struct unwind_file unwind_file_of(const struct stat *status);

/* Compares the size and the time of the last change. */
bool unwind_same_version(const struct unwind_file *a, const struct unwind_file *b);
