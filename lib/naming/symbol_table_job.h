/* SPDX-License-Identifier: BSD-2-Clause */
/* Both ends of the worker that reads all the functions of one file. */
#pragma once

#include <sys/types.h>

#include "lib/base/bytes.h"
#include "lib/profile/binary.h"

#define SYMBOL_TABLE_LIMIT (16 * MIB)

struct symbol_table_job {
	pid_t pid; /* 0 when no worker runs */
	int fd;    /* readable when the worker has more to say */
	bool opened;
	struct buffer table; /* for take_reading */
};

int symbol_table_job_start(struct symbol_table_job *job, const struct binary *binary);

/*
 * Takes a little of the table. Gives 1 once all of it is there, 0 until then, -ESRCH if the file
 * could not be opened, and another error if it crashed the reader or its table is too large.
 */
int symbol_table_job_receive(struct symbol_table_job *job);

/* Does not wait for the worker. */
void symbol_table_job_end(struct symbol_table_job *job);
