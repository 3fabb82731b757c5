/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says which process a live sample belongs to, and who may see it. */
#include "bpf/scope/task.h"
#include "bpf/common/vma.h"

#define MAX_PID_NAMESPACE_LEVEL 32
#define MM_DUMPABLE_MASK 3

/* The inode of the profiler's pid namespace; 0 for the first one, which needs no translation. */
const volatile __u32 pid_namespace = 0;

const volatile struct source_settings source = {};
const volatile struct probe_settings probe = {};
__u32 probe_armed = 0;

GLOBAL int pid_of_task(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct pid *pid;
	__u32 levels;

	if (!pid_namespace)
		return BPF_CORE_READ(task, tgid);

	pid = BPF_CORE_READ(task, group_leader, thread_pid);
	levels = BPF_CORE_READ(pid, level);
	for (__u32 level = 1; level <= levels && level <= MAX_PID_NAMESPACE_LEVEL; level++) {
		struct upid *number =
			(void *)pid->numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* On a kernel that keeps this flag in yet another place, every process counts as private. */
INLINE bool is_dumpable(struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	struct mm_struct___bitmap *bitmap = (void *)mm;

	if (!mm)
		return false;
	if (bpf_core_field_exists(task->exec_state))
		return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
	if (bpf_core_field_exists(mm->flags))
		return (mm->flags & MM_DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
	if (bpf_core_field_exists(bitmap->flags.__mm_flags))
		return (bitmap->flags.__mm_flags[0] & MM_DUMPABLE_MASK) == TASK_DUMPABLE_OWNER;
	return false;
}

/* The kernel's rule for ptrace by an ordinary user, taken while the process still exists. */
INLINE bool is_traceable(struct task_struct *task, const struct cred *cred)
{
	const __u32 *capabilities = (const __u32 *)&cred->cap_permitted;

	return cred->uid.val == cred->euid.val && cred->uid.val == cred->suid.val &&
	       cred->gid.val == cred->egid.val && cred->gid.val == cred->sgid.val &&
	       !(((volatile const __u32 *)capabilities)[0] |
		 ((volatile const __u32 *)capabilities)[1]) &&
	       is_dumpable(task);
}

GLOBAL int task_identify(struct sample *sample)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct *leader = task->group_leader;
	const struct cred *cred = task->real_cred;

	if (!sample)
		return 0;

	vma_begin_sample();
	sample->process = (struct process_key){ .owner_uid = OWNER_NONE, .owner_gid = OWNER_NONE };
	if (!task->tgid) {
		/* Each CPU has an idle task; together they are process 0. */
		__builtin_memcpy(sample->comm, (char[COMM_SIZE]){ "swapper" }, COMM_SIZE);
		__builtin_memcpy(sample->thread, sample->comm, COMM_SIZE);
		return 0;
	}

	sample->process.pid = current_pid();
	sample->process.start_time = leader->start_boottime;
	sample->process.uid = cred->euid.val;
	sample->process.gid = cred->egid.val;
	sample->process.exec_id = task->self_exec_id;
	cgroup_identify(sample);
#pragma unroll
	for (int i = 0; i < COMM_SIZE; i++)
		sample->comm[i] = leader->comm[i];
	if (task == leader)
		__builtin_memcpy(sample->thread, sample->comm, COMM_SIZE);
	else
		bpf_get_current_comm(sample->thread, COMM_SIZE);

	/* In an exec by a thread other than the leader, the old leader may still be exiting. */
	sample->process.in_exec =
		BPF_CORE_READ_BITFIELD(task, in_execve) || (!task->mm && task != leader);
	if (!task->mm || sample->process.in_exec) {
		sample->process.owner_uid = OWNER_UNKNOWN;
	} else if (is_traceable(task, cred)) {
		sample->process.owner_uid = cred->uid.val;
		sample->process.owner_gid = cred->gid.val;
	}
	return 0;
}
