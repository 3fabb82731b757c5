/* SPDX-License-Identifier: BSD-2-Clause */
/* The device guard's user-space half: it vets the processes that BPF knows nothing about. */
#pragma once

#include <guard.h>
#include <systemd/sd-event.h>

#include "lib/base/base.h"

#define GUARD_FENTRY_HOOK "guard_mmap_file"
#define GUARD_SYSCALL_HOOK "guard_system_call"

/* At most this many excluded processes are named. */
#define GUARD_MAX_NAMED 256

struct brprof_bpf;
struct btf;
struct guard;

/* The program that watches mmap on this kernel. */
const char *guard_choose_hook(const struct btf *kernel);

int guard_open(sd_event *loop, struct brprof_bpf *bpf, struct guard **result);
void guard_free(struct guard *guard);

/* Has every process vetted again if the kernel says that a hook missed a call. */
void guard_audit(struct guard *guard);

/* The processes in scope that map a device now. The list lasts until the loop runs again. */
size_t guard_excluded(struct guard *guard, const struct guard_notice **processes);
