/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the live sources need to know about tasks. */
#pragma once

#include "kernel.h"
#include "live.h"
#include "sample.h"

extern const volatile enum scope scope;

/* Whether the current task is one that the user asked for. */
int task_in_scope(void);

/* Fills in the sample's process and command name from the current task. */
int task_identify(struct sample *sample);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1); /* set to the possible CPUs before loading */
	__type(key, __u32);
	__type(value, struct source_stats);
} source_stats __weak SEC(".maps");

static __always_inline struct source_stats *own_stats(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&source_stats, &cpu);
}

/* A task's process id as the profiler sees it; 0 if it is outside the profiler's namespace. */
int pid_of_task(__u64 task_address);

extern const volatile __u32 pid_namespace;

static __always_inline __u32 current_pid(void)
{
	return pid_namespace ? (__u32)pid_of_task(bpf_get_current_task())
			     : bpf_get_current_pid_tgid() >> 32;
}
