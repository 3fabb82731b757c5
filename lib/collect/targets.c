/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/collect/targets.h"

#include <bpf/bpf.h>

#include "lib/process/cgroups.h"

static int add_member(const struct programs *programs, uint32_t pid, enum membership membership)
{
	int r = bpf_map_update_elem(programs_map_fd(programs, "tree"), &pid, &membership, BPF_ANY);

	if (r == -E2BIG)
		return fail(r, "the process tree has more than %d processes", TREE_MAX_PROCESSES);
	return r < 0 ? fail(r, "cannot follow process %u: %s", pid, strerror(-r)) : 0;
}

/* Adds the process tree to BPF's map. A second pass finds children born during the first. */
static int join_tree(const struct target *target, const struct programs *programs,
		     struct pid_list *members)
{
	if (target->after_exec) {
		*APPEND(members->pids, members->count) = target->pid;
		return add_member(programs, target->pid, MEMBER_AFTER_EXEC);
	}

	for (int look = 0; look < 2; look++) {
		pid_list_clear(members);
		procfs_list_tree(target->pid, members);
		for (size_t i = 0; i < members->count; i++) {
			int r = add_member(programs, members->pids[i], MEMBER_NOW);

			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int join_cgroup(const struct target *target, const struct programs *programs,
		       struct pid_list *members)
{
	AUTO_CLOSE int fd = cgroup_open(target->cgroup);
	const uint32_t zero = 0;

	if (fd < 0)
		return fd;
	cgroup_list(fd, members);
	return plain_error(bpf_map_update_elem(programs_map_fd(programs, "scope_cgroup"), &zero,
					       &fd, BPF_ANY));
}

int targets_find(const struct target *target, const struct programs *programs,
		 struct tracker **tracker)
{
	enum scope scope = target_scope(target);
	AUTO_PID_LIST struct pid_list members = { 0 };
	int r = 0;

	if (scope == SCOPE_TREE)
		r = join_tree(target, programs, &members);
	else if (scope == SCOPE_CGROUP)
		r = join_cgroup(target, programs, &members);
	else
		procfs_list_all(&members);
	if (r < 0)
		return r;

	*tracker = tracker_new(scope == SCOPE_TREE ? TRACK_FAMILIES : TRACK_MACHINE);
	for (size_t i = 0; i < members.count; i++)
		tracker_scan(*tracker, members.pids[i]);
	return 0;
}
