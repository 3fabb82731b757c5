/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the live sources need to know about tasks. */
#pragma once

#include "bpf/common/kernel.h"
#include "live.h"
#include "sample.h"

extern const volatile enum scope scope;

/* Whether the current task is in the machine, process tree or cgroup that the user asked for. */
int task_is_target(void);

/* Whether this CPU, or the current task's cgroup or one above it, is excluded. */
int task_is_excluded(void);

/* Whether the current task is sampled. Inline, since task_is_excluded() nests five calls deep. */
INLINE bool task_in_scope(void)
{
	return task_is_target() && !task_is_excluded();
}

/* Fills in the sample's cgroup from the current task. */
int cgroup_identify(struct sample *sample);

/* Fills in the sample's process and command name, and makes vma.h turn to the current task. */
int task_identify(struct sample *sample);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set to the possible CPUs before loading */
	__type(key, __u32);
	__type(value, struct source_stats);
} source_stats __weak SEC(".maps");

INLINE struct source_stats *own_stats(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&source_stats, &cpu);
}

/* A task's process id as the profiler sees it; 0 if it is outside the profiler's namespace. */
int pid_of_task(__u64 task_address);

extern const volatile __u32 pid_namespace;

INLINE __u32 current_pid(void)
{
	return pid_namespace ? (__u32)pid_of_task(bpf_get_current_task())
			     : bpf_get_current_pid_tgid() >> 32;
}
