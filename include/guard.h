/* SPDX-License-Identifier: BSD-2-Clause */
/* The device guard's record of address spaces. Shared by BPF and user space. */
#pragma once

#include "sample.h"

#define GUARD_MAX_SPACES 16384

/* Only GUARD_CLEAN may be read. An address space with no entry is unvetted. */
enum guard_state {
	GUARD_UNVETTED,
	GUARD_APPROVED, /* vetted through `pid`, which has yet to show that it still lives there */
	GUARD_CLEAN,
	GUARD_DEVICE,
};

struct guard_entry {
	__u64 since; /* when it was last known, or asked about */
	__u32 state;
	__u32 pid; /* that it was asked about, or announced, for */
};

/* From BPF: a request to vet an address space, or the news that it maps a device. */
struct guard_notice {
	__u64 space;
	struct guard_entry entry;
	char comm[COMM_SIZE];
};
