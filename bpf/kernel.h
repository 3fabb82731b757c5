/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The few kernel types that the programs read. libbpf finds the fields when it loads them. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__u32 val;
} kuid_t;

typedef struct {
	__u32 val;
} kgid_t;

struct cred {
	kuid_t uid, euid, suid;
	kgid_t gid, egid, sgid;
	struct {
		__u64 val; /* two halves before 6.3; only the offset is used */
	} cap_permitted;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	atomic_t live;
};

/* Whether a process is dumpable has been kept in three places, oldest first. */
struct mm_struct {
	unsigned long flags;
};

struct mm_struct___bitmap {
	struct {
		unsigned long __mm_flags[1];
	} flags;
};

enum task_dumpable {
	TASK_DUMPABLE_OWNER = 1,
};

struct task_exec_state {
	enum task_dumpable dumpable;
};

struct task_struct {
	int pid;
	int tgid;
	unsigned int flags;
	unsigned int in_execve : 1;
	__u64 start_boottime;
	__u64 self_exec_id;
	char comm[16];
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct task_exec_state *exec_state;
	struct signal_struct *signal;
	const struct cred *real_cred;
};

#pragma clang attribute pop

#define PF_KTHREAD 0x00200000

/* x86 code segments: the low byte, in which Xen's selectors agree with Linux's own. */
#define USER_SEGMENT_64 0x33
#define USER_SEGMENT_32 0x23
#define PRIVILEGE_MASK 3

/* Keeps the compiler from moving a bounds check away from the register that the verifier sees. */
#define pin(variable) asm volatile("" : "+r"(variable))

/* Newer versions of libbpf have these. */
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

/* The index of an array whose length is a power of two, in a form that the verifier accepts. */
#define BOUNDED(array, index)                                                                      \
	(array)[({                                                                                 \
		__u64 bounded_ = (index);                                                          \
		pin(bounded_);                                                                     \
		bounded_ &(sizeof(array) / sizeof((array)[0]) - 1);                                \
	})]

/* What a bpf_loop callback returns. */
enum {
	LOOP_NEXT,
	LOOP_STOP,
};
