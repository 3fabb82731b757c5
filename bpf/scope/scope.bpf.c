/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Decides whose samples are counted. The events are per CPU, since an inherited per-task event
 * never sees a task that is shorter than one period, so a process tree is followed here.
 */
#include "bpf/scope/task.h"

const volatile enum scope scope = SCOPE_MACHINE;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TREE_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u32); /* enum membership */
} tree SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} scope_cgroup SEC(".maps");

INLINE __u32 *own_membership(void)
{
	__u32 pid = current_pid();

	return bpf_map_lookup_elem(&tree, &pid);
}

GLOBAL int task_is_target(void)
{
	__u32 *membership;

	if (scope == SCOPE_MACHINE)
		return true;
	if (scope == SCOPE_CGROUP)
		return bpf_current_task_under_cgroup(&scope_cgroup, 0) == 1;

	membership = own_membership();
	return membership && *membership == MEMBER_NOW;
}

SEC("raw_tp/sched_process_fork")
int tree_fork(struct bpf_raw_tracepoint_args *context)
{
	const __u32 member = MEMBER_NOW;
	__u32 child = pid_of_task(context->args[1]);
	struct source_stats *stats;

	if (child == current_pid())
		return 0;

	if (!own_membership()) {
		/* Remove any stale entry for this pid, or the child would count as in the tree. */
		if (bpf_map_lookup_elem(&tree, &child))
			bpf_map_delete_elem(&tree, &child);
		return 0;
	}

	stats = own_stats();
	if (bpf_map_update_elem(&tree, &child, &member, BPF_ANY) < 0 && stats)
		stats->tree_full++;
	return 0;
}

SEC("raw_tp/sched_process_exec")
int tree_exec(void *context)
{
	__u32 *membership = own_membership();

	(void)context;
	if (membership)
		*membership = MEMBER_NOW;
	return 0;
}

SEC("raw_tp/sched_process_exit")
int tree_exit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = current_pid();

	(void)context;
	if (task->signal->live.counter == 0)
		bpf_map_delete_elem(&tree, &pid);
	return 0;
}
