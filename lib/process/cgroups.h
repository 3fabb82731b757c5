/* SPDX-License-Identifier: BSD-2-Clause */
/* Control groups, and the systemd units and containers that their paths name. */
#pragma once

#include "lib/process/procfs.h"
#include "lib/profile/process.h"
#include "table.h"

struct cgroups;

struct cgroups *cgroups_new(void);
void cgroups_free(struct cgroups *cgroups);

/* A cgroup that has a record in the table that is being drained. */
struct sampled_cgroup {
	uint64_t key; /* the cgroup's id */
	const struct cgroup_record *record;
};

/*
 * A cgroup's path, to free; NULL if `sampled` lacks a part of it. It begins at the cgroup that is
 * mounted here if it lies below that, and otherwise at the machine's root.
 */
char *cgroups_path(const struct cgroups *cgroups, const struct dict *sampled, uint64_t id);

/* Sets the cgroup, unit and container labels from a path such as /system.slice/cron.service. */
void label_by_cgroup_path(struct process *process, const char *path);

/* Opens a cgroup v2 directory, given in full or from the root of the hierarchy. */
int cgroup_open(const char *path);

/* Lists the processes of an open cgroup and of the cgroups below it. */
void cgroup_list(int fd, struct pid_list *list);
