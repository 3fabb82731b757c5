/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns the kernel's refusals into messages that say what is missing. */
#pragma once

#include <linux/capability.h>

#include "lib/base/base.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"
#define MAX_RATE_PATH "/proc/sys/kernel/perf_event_max_sample_rate"
#define KERNEL_BTF_PATH "/sys/kernel/btf/vmlinux"

bool has_capability(int capability);

/* Whether this process has what loading the programs, and opening their events, takes. */
int check_bpf_privileges(void);
int check_perf_privileges(void);

/* Each returns the error that it is given, with a message that explains it. */
int explain_bpf_failure(int error);
int explain_perf_failure(int error, const char *event);
