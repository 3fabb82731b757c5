/* SPDX-License-Identifier: BSD-2-Clause */
/* What /proc says about the machine, and about processes that began before the side band did. */
#pragma once

#include "lib/collect/space.h"
#include "lib/profile/window.h"

/* A process's code mappings, and its executable's path (to free; NULL if it has none). */
int procfs_read_space(int32_t pid, struct space **space, char **exe);

/* Fails, with a message, unless the pid is 0 or that of a process. */
int procfs_check_process(int32_t pid);

struct pid_list {
	int32_t *pids;
	size_t count;
};

#define AUTO_PID_LIST __attribute__((cleanup(pid_list_clear)))

void pid_list_clear(struct pid_list *list);

void procfs_list_all(struct pid_list *list);

/* The process, and then its descendants, each after its parent. */
void procfs_list_tree(int32_t root, struct pid_list *list);

/* Fills in a window's host, boot id and CPU model. */
void procfs_describe_machine(struct window *window);
