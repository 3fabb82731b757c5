/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The user-space half of the unwinder: it answers BPF's requests for unwind tables, on the caller's
 * event loop. Only x86-64 has one; elsewhere these functions do nothing, and the unwinder is NULL.
 */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base/base.h"

#define UNWIND_MIN_MEMORY (64 * KIB)
#define UNWIND_MAX_MEMORY (4 * GIB)

struct brprof_bpf;
struct unwinder;

/* Between opening the programs and loading them. A run that takes no live stack has no memory. */
void unwinder_configure(struct brprof_bpf *bpf, uint64_t memory);

/* The loaded programs must outlive it. */
int unwinder_open(sd_event *loop, struct brprof_bpf *bpf, struct unwinder **result);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_free);

/* Call it at each drain, to follow the time that the kernel allows a sample in an NMI. */
void unwinder_tend(struct unwinder *unwinder);

/* Runs the loop until the tables are ready that a command will need from its start. */
void unwinder_foresee(struct unwinder *unwinder, const char *command);
