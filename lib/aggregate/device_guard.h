/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * BPF must never read memory that belongs to a device. This is the user-space half of that guard:
 * it vets the processes that BPF knows nothing about, by reading their smaps.
 */
#pragma once

#include <systemd/sd-event.h>

#include "guard_entry.h"
#include "lib/kernel/programs.h"

/* At most this many excluded processes are named. */
#define GUARD_MAX_NAMED 256

struct guard;

/* The programs must outlive the guard. */
int guard_open(sd_event *loop, const struct programs *programs, struct guard **result);
void guard_free(struct guard *guard);

/* Has every process vetted again if the kernel says that a hook missed a call. */
void guard_audit(struct guard *guard);

/* The processes in scope that map a device now. The list lasts until the loop runs again. */
size_t guard_excluded(struct guard *guard, const struct guard_notice **processes);
