/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that a command will run code from, mapped into this process so that BPF can be shown
 * them. The first few tables are begun at once, and so are made while the verifier has one CPU.
 */
#pragma once

#include "lib/unwind/unwind_job.h"
#include "lib/worker/job.h"

struct command_file {
	void *mapping;
	struct unwind_job job; /* its request has the file's identity as fstat gives it */
	struct job worker;
	struct buffer output; /* all that the worker wrote, once it has ended */
};

struct command_files {
	struct command_file *items;
	size_t count;
};

/* This runs command_list_code, so use it only for a command that is going to be run anyway. */
struct command_files command_files_begin(sd_event *loop, const char *command);
void command_files_clear(struct command_files *files);
#define AUTO_COMMAND_FILES __attribute__((cleanup(command_files_clear)))
