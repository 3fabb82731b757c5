/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The few of the kernel's types that the BPF programs refer to. libbpf searches all of the types
 * that it is given for each of these, which with the kernel's 100,000 took longer than the
 * verifier.
 */
#pragma once

#include <bpf/btf.h>

#include "lib/base/base.h"

DEFINE_CLEANUP(struct btf *, btf__free);

/*
 * Writes a BTF file with the kernel's types that have the names of those in `programs`. With no
 * `kernel` it has none, which suits a program that reads nothing of the kernel.
 */
int kernel_types_write(int fd, const struct btf *kernel, const struct btf *programs);

/* Returns the running kernel's types, or NULL. */
struct btf *kernel_types_load(void);
