/* SPDX-License-Identifier: BSD-2-Clause */
/* Control groups, and the systemd units and containers that their paths name. */
#pragma once

#include "lib/collect/procfs.h"
#include "lib/profile/process.h"

struct cgroups;

struct cgroups *cgroups_new(void);
void cgroups_free(struct cgroups *cgroups);

/* Labels a process by the id that BPF saw, which still works after the process has gone. */
void cgroups_label(struct cgroups *cgroups, uint64_t cgroup_id, struct process *process);

/* Sets the cgroup, unit and container labels from a path such as /system.slice/cron.service. */
void label_by_cgroup_path(struct process *process, const char *path);

/* A path without the mount point of the hierarchy, if it begins with that. */
const char *cgroup_path_within(const char *path);

/* Opens a cgroup v2 directory, given in full or from the root of the hierarchy. */
int cgroup_open(const char *path);

/* The processes of an open cgroup and of those below it. */
void cgroup_list(int fd, struct pid_list *list);
