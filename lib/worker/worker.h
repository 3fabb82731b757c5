/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Workers are forked processes that do what may be slow or may crash, so that the loop that drains
 * and serves does neither. A worker starts with one descriptor and a copy of its parent's memory,
 * without the pages of BPF maps. Start one through job.h, which supervises it. For parsing other
 * people's files, see worker_program.h.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/base.h"

/* The descriptor that a worker was given. */
#define WORKER_FD 3

#define WORKER_NAME "brprof-worker"

/* Ends the calling worker, and logs a negative result other than -EPIPE. */
void worker_exit(int result) __attribute__((noreturn));

/* The CPU time of this process and of the workers that have ended, in nanoseconds. */
uint64_t cpu_time_with_workers(void);

/* The rest is for this folder only. */

int worker_pipe(int *reader, int *writer);

/* Forks, and returns 0 in a child that has `fd` as WORKER_FD and dies with its parent. */
pid_t worker_fork(int fd);

/* Like worker_fork, but the child closes its other descriptors, runs `work` and exits. */
pid_t worker_start(int fd, int (*work)(void *context), void *context);

/* Kills a worker without waiting for it. When it is reaped, `*cpu_time` grows, unless NULL. */
void worker_kill(pid_t pid, uint64_t *cpu_time);

/* Waits for a worker's end, and returns its status as waitpid does. `cpu_time` may be NULL. */
int worker_reap(pid_t pid, uint64_t *cpu_time);
