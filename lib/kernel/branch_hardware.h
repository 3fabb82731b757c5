/* SPDX-License-Identifier: BSD-2-Clause */
/* The kinds of branch hardware, and what each one's driver wants. docs/hardware.md has more. */
#pragma once

#include "lib/kernel/pmu.h"

struct branch_hardware {
	const char *name;
	const char *cpu_mark; /* the word in /proc/cpuinfo that identifies this hardware */
	const char *event;    /* the event to sample by default */

	/* Roughly how many events a busy second has, for a driver that takes no frequency. */
	uint64_t events_a_second;

	uint64_t rich_flags; /* extra branch flags, which are dropped if the kernel refuses them */
	uint64_t taken_branches;       /* that event's raw code; 0 if it depends on the model */
	uint64_t registers;            /* bits of enum pmu_register */
	const char *snapshot_function; /* a kernel function that exists if snapshots work */
	bool call_stacks;
	bool wipes_each_entry; /* the kernel clears each entry at every context switch */

	/*
	 * Set if samples can have no kernel branches. POWER10 records none, and a record that does
	 * not freeze at an overflow would hold only the way into the interrupt's handler.
	 */
	bool user_branches_only;
};

/* Returns the first kind that matches this text of /proc/cpuinfo. The last kind matches any. */
const struct branch_hardware *branch_hardware_find(const char *cpuinfo);
const struct branch_hardware *branch_hardware_of_machine(void);

/* The raw event for retired taken branches on one PMU, or 0 if it is not known. */
uint64_t branch_hardware_taken_branches(const struct branch_hardware *hardware,
					const struct pmu *pmu);
