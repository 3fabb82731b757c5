/* SPDX-License-Identifier: BSD-2-Clause */
/* What /proc says about the machine, and about processes that began before the side band did. */
#pragma once

#include "lib/process/space.h"
#include "lib/profile/window.h"

/* Reads a process's code mappings, and its executable's path (to free; NULL if it has none). */
int procfs_read_space(int32_t pid, struct space **space, char **exe);

/* Fails, with a message, unless the pid is 0 or that of a process. */
int procfs_check_process(int32_t pid);

/*
 * The directory in /proc, to free, of a thread that still has the process's memory and root; NULL
 * if there is none. A main thread that has exited has neither, though the others run on.
 */
char *procfs_live_directory(int32_t pid);

/* The pid that a process knows itself by. Fails unless it began at `start_time` after boot. */
int32_t procfs_inner_pid(int32_t pid, uint64_t start_time);

/* Whether the process that began at `start_time` is surely gone. /proc may hide one that is not. */
bool procfs_has_ended(int32_t pid, uint64_t start_time);

/*
 * Returns 1 if `gid` is one of the process's supplementary groups, and 0 if not. Fails unless the
 * process still runs as `uid`.
 */
int procfs_in_group(int32_t pid, uint32_t uid, uint32_t gid);

/* Whether the process is on a CPU or waiting for one, rather than for something else. */
bool procfs_is_runnable(int32_t pid);

struct pid_list {
	int32_t *pids;
	size_t count;
};

#define AUTO_PID_LIST __attribute__((cleanup(pid_list_clear)))

void pid_list_clear(struct pid_list *list);

void procfs_list_all(struct pid_list *list);
void procfs_list_threads(int32_t pid, struct pid_list *list);

/* Lists the process and then its descendants, each after its parent. */
void procfs_list_tree(int32_t root, struct pid_list *list);

/* Fills in a window's host, boot id and CPU model. */
void procfs_describe_machine(struct window *window);
