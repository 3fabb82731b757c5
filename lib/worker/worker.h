/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Workers are forked processes that do what may be slow or may crash, so that the loop that drains
 * and serves does neither. One starts with a copy of its parent's memory and one descriptor,
 * but without the pages of BPF maps. For parsing other people's files, see worker_program.h.
 */
#pragma once

#include <sys/types.h>

#include "lib/worker/sandbox.h"

/* The descriptor that a worker was given. */
#define WORKER_FD 3

#define WORKER_NAME "brprof-worker"

/* The child runs `work`, logs a failure other than -EPIPE, and exits. It dies with its parent. */
pid_t worker_start(int fd, int (*work)(void *context), void *context);

/* The same, with a pipe to write to. `*reports` gets its other end. */
pid_t worker_start_reporting(int (*work)(void *context), void *context, int *reports);

/* The fork alone: it gives 0 in a child that has `fd` as WORKER_FD, and dies with its parent. */
pid_t worker_fork(int fd);

/* Ends a worker, and logs a negative result other than -EPIPE. */
void worker_exit(int result) __attribute__((noreturn));

/* Whether the end of a worker's pipe can be read before this time on the monotonic clock. */
bool worker_wait(int reports, uint64_t deadline);

int worker_pipe(int *reader, int *writer);

/* Kills a worker without waiting. When it is reaped, its CPU time is added to `*cpu_time`. */
void worker_kill(pid_t pid, uint64_t *cpu_time);
void worker_abandon(pid_t pid);

/* Reaps a worker that has ended. Gives its status as waitpid does, and adds its CPU time. */
int worker_reap(pid_t pid, uint64_t *cpu_time);

/* The CPU time of this process and of the workers that have ended, in nanoseconds. */
uint64_t cpu_time_with_workers(void);
