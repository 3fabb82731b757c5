/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/targets.h"

#include "lib/process/cgroups.h"

/* Forks are followed from the moment a process is a member, so a second look finds the rest. */
static int join_tree(const struct target *target, struct aggregator *aggregator,
		     struct pid_list *members)
{
	if (target->after_exec) {
		*APPEND(members->pids, members->count) = target->pid;
		return aggregator_add_member(aggregator, target->pid, MEMBER_AFTER_EXEC);
	}

	for (int look = 0; look < 2; look++) {
		pid_list_clear(members);
		procfs_list_tree(target->pid, members);
		for (size_t i = 0; i < members->count; i++) {
			int r = aggregator_add_member(aggregator, members->pids[i], MEMBER_NOW);

			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int join_cgroup(const struct target *target, struct aggregator *aggregator,
		       struct pid_list *members)
{
	AUTO_CLOSE int fd = cgroup_open(target->cgroup);

	if (fd < 0)
		return fd;
	cgroup_list(fd, members);
	return aggregator_set_cgroup(aggregator, fd);
}

int targets_find(const struct target *target, struct aggregator *aggregator,
		 struct tracker **tracker)
{
	enum scope scope = target_scope(target);
	AUTO_PID_LIST struct pid_list members = { 0 };
	int r = 0;

	if (scope == SCOPE_TREE)
		r = join_tree(target, aggregator, &members);
	else if (scope == SCOPE_CGROUP)
		r = join_cgroup(target, aggregator, &members);
	else
		procfs_list_all(&members);
	if (r < 0)
		return r;

	*tracker = tracker_new(scope == SCOPE_TREE ? TRACK_FAMILIES : TRACK_MACHINE);
	for (size_t i = 0; i < members.count; i++)
		tracker_scan(*tracker, members.pids[i]);
	return 0;
}
