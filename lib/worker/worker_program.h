/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Code that parses other people's files runs as a worker program: this executable, started afresh
 * and sealed. It has none of its parent's memory, mappings or secrets. It gets one run of bytes
 * and the descriptors named in those, and writes its answer to WORKER_FD.
 *
 * The files are opened by a forked worker, which has the privileges for that and parses nothing.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/worker/worker.h"

struct worker_program {
	const char *name;
	int (*run)(struct cursor input);
	uint64_t memory;
	unsigned int cpu_seconds;
};

/*
 * Defines a worker program. It takes over before main(), so it works in every executable that links
 * the file in which it is defined.
 */
#define WORKER_PROGRAM(variable, function, memory, cpu_seconds)                                    \
	static const struct worker_program variable = { #function, function, memory,               \
							cpu_seconds };                             \
	__attribute__((constructor)) static void enter_##variable(int argc, char **argv)           \
	{                                                                                          \
		worker_program_enter(&(variable), argc, argv);                                     \
	}                                                                                          \
	struct worker_program_needs_a_semicolon

/* Runs the program and exits if the arguments name it, and otherwise returns. */
void worker_program_enter(const struct worker_program *program, int argc, char **argv);

/* In a forked worker: lets the program inherit a descriptor, which may be -1. */
void put_descriptor(struct buffer *input, int fd);
int take_descriptor(struct cursor *input);

/* In a forked worker: turns it into the program. Returns only on failure. */
int worker_program_exec(const struct worker_program *program, const struct buffer *input);

/* In a forked worker: runs the program as a child, and takes an answer of up to `limit` bytes. */
int worker_program_run(const struct worker_program *program, const struct buffer *input,
		       struct buffer *answer, size_t limit);

/* Like worker_program_run, but it closes these descriptors once the child has them. */
int worker_program_hand_over(const struct worker_program *program, const struct buffer *input,
			     int *fds, size_t fd_count, struct buffer *answer, size_t limit);
