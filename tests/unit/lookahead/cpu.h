/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs one instruction on the real CPU, with every register chosen by the caller. */
#pragma once

#include <stddef.h>

#include "bpf/lookahead/x86/machine.h"

struct cpu {
	struct lookahead_start general; /* its fs base is always this thread's own */
	__u64 masks[MASK_REGISTERS];
	__u64 vectors[VECTOR_REGISTERS][VECTOR_WORDS];
};

/* How many bytes of a vector register, or of a mask register, this CPU has. */
size_t cpu_vector_size(__u32 number);
size_t cpu_mask_size(void);

__u64 cpu_fs_base(void);

/*
 * Runs the instruction at cpu->general.ip, and leaves the new state in `cpu`. If `repeats`, it runs
 * until the instruction pointer moves. Gives 0, or the signal with which the instruction faulted.
 */
int cpu_step(struct cpu *cpu, bool repeats);
