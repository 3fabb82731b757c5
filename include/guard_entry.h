/* SPDX-License-Identifier: BSD-2-Clause */
/* The device guard's record of address spaces. Shared by BPF and user space. */
#pragma once

#include "sample.h"

#define GUARD_MAX_SPACES 16384

/*
 * Only an address space that is GUARD_CLEAN may be read. One is unvetted until user space has
 * checked its mappings for devices, and so is one with no entry.
 */
enum guard_state {
	GUARD_UNVETTED,
	GUARD_APPROVED, /* checked through `pid`, which must yet be sampled in it again */
	GUARD_CLEAN,
	GUARD_DEVICE,
};

struct guard_entry {
	__u64 since; /* when the state was last known, or user space last asked */
	__u32 state;
	__u32 pid; /* the process that the last notice named */
};

/* A message from BPF: a request to check an address space, or the news that it maps a device. */
struct guard_notice {
	__u64 space;
	struct guard_entry entry;
	char comm[COMM_SIZE];
};
